package plugin

import (
	"fmt"
	"sync/atomic"
)

// width is how many BMCs, or requests to the API server, are under way at a time.
const width = 16

// inOrder does jobs side by side, and gives their results to take in order, each as soon as it
// can. With a verb such as "Checked", a terminal shows how many are done.
func inOrder[T any](a *app, verb string, jobs int, do func(int) T, take func(int, T)) {
	results, finished := make([]T, jobs), make(chan int)
	var next atomic.Int64
	for range min(width, jobs) {
		go func() {
			for i := int(next.Add(1)) - 1; i < jobs; i = int(next.Add(1)) - 1 {
				results[i] = do(i)
				finished <- i
			}
		}()
	}
	show := func(string) {}
	if verb != "" && isTerminal(a.ErrOut) {
		show = func(text string) { fmt.Fprint(a.ErrOut, "\r\x1b[K"+text) }
	}
	ready, taken := make([]bool, jobs), 0
	for done := range jobs {
		show(fmt.Sprintf("%s %d of %d", verb, done, jobs))
		ready[<-finished] = true
		show("")
		for ; taken < jobs && ready[taken]; taken++ {
			take(taken, results[taken])
		}
	}
}
