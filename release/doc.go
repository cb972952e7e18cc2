// Package release holds only tests. They keep two promises: that a program written against a
// release goes on working, and that what a release stored opens whole in every later one.
//
// They use nothing but the command line, HTTP and the exported Go API, so they outlive any
// rearrangement of internal/.
//
//	go test ./release -update
//
// rewrites testdata/golden, whose diff is then to be reviewed, and adds new names to
// testdata/surface. It never removes a name.
package release
