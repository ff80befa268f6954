// Writes a heap profile in which main.allocate has 100 MiB.
package main

import (
	"log"
	"os"
	"runtime"
	"runtime/pprof"
)

var kept []byte

func allocate() {
	kept = make([]byte, 1<<20)
}

func main() {
	runtime.MemProfileRate = 1
	for i := 0; i < 100; i++ {
		allocate()
	}
	runtime.GC()
	file, err := os.Create("heap.pb.gz")
	if err == nil {
		err = pprof.WriteHeapProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
}
