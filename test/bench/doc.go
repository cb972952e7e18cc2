// Package bench measures Tidemark beside its peers, on Linux. "make bench" runs the comparisons
// and "make soak" the soak. docs/performance.md has the method and the figures.
//
// A benchmark fails only if some run's result is wrong. A missed target is printed.
package bench
