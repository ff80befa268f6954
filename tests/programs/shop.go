// A goroutine that works in a leaf without a frame, below an inlined call and deep recursion.
package main

import "syscall"

//go:noinline
func leaf(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += i ^ sum
	}
	return sum
}

func inlined() int { return leaf(1000000) }

//go:noinline
func caller() {
	for used := (syscall.Rusage{}); used.Utime.Nano() < 3e8; {
		inlined()
		syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	}
}

//go:noinline
func descend(depth int) byte {
	var locals [200]byte
	if depth == 1 {
		caller()
	} else {
		locals[depth] = descend(depth - 1)
	}
	return locals[depth/2]
}

func main() { descend(100) }
