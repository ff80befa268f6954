// Goroutines whose stacks grow and move, and which change threads, inside a call.
//
// main.handle is called 200 times, sleeps 2 ms, and recurses. main.risky is called 100 times, and
// panics in 25.
package main

import (
	"os"
	"runtime"
	"sync"
	"time"
)

//go:noinline
func handle(depth int) int {
	// A frame this large makes a new goroutine grow its stack at the very entry.
	var frame [1024]int
	frame[depth] = 1
	if depth == 0 {
		time.Sleep(2 * time.Millisecond)
		return frame[0]
	}
	return handle(depth-1) + frame[depth]
}

//go:noinline
func risky(number int) {
	if number%4 == 0 {
		panic(number)
	}
}

func survive(number int) {
	defer func() { _ = recover() }()
	risky(number)
}

func main() {
	var group sync.WaitGroup
	for worker := 0; worker < 20; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for call := 0; call < 10; call++ {
				if handle(call) != call+1 {
					os.Exit(1)
				}
			}
		}()
	}
	runtime.GC()
	group.Wait()
	for number := 0; number < 100; number++ {
		survive(number)
	}
}
