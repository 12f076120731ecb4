// Goroutines that are preempted by signals, collect garbage, and recover from a nil pointer.
package main

// int twice(int x) { return 2 * x; }
import "C"

import (
	"fmt"
	"runtime"
	"sync"
)

//go:noinline
func work(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum = sum*31 + i
	}
	return
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			defer func() { recover() }()
			var nowhere *int
			sum := work(100000000)
			runtime.GC()
			*nowhere = sum
		}()
	}
	group.Wait()
	fmt.Println(C.twice(21))
}
