package pattern

import (
	"fmt"
	"strings"
	"testing"
)

func TestPatternsMatchWholeNames(t *testing.T) {
	for _, c := range []struct{ pattern, matches, misses string }{
		{"billing", "billing", "billing-2"},
		{"billing-*", "billing-\n2", "old-billing-2"},
		{"a.?", "a.ö", "abc"},
		{"orders.*", "orders.eu", "orders-eu"},
		{"a/b (x)", "a/b (x)", "a/b x"},
		{"/a|b+/", "bb", "ab"},
	} {
		p, err := Parse(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		in, out := Filter{Include: []Pattern{p}}, Filter{Exclude: []Pattern{p}}
		if !in.Picks(c.matches) || in.Picks(c.misses) || out.Picks(c.matches) || !out.Picks(c.misses) {
			t.Errorf("%+v", c)
		}
	}
}

func TestPatternsThatAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		"": "empty", ".*": "write /.*/", "^a": "write /^a/", "app-.*": "regular", "a|b": "regular", "/(/": "not a valid", "/a)|(b/": "not a valid",
	} {
		if _, err := Parse(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", pattern, err, want)
		}
	}
}

// The assignment is fixed, as monitors of different releases share a cluster.
func TestEachNameIsInOneShard(t *testing.T) {
	got := ""
	for _, name := range []string{"a", "b", "billing", "shipping", "größe", ""} {
		for n := 1; n <= 3; n++ {
			if shard, err := ParseShard(fmt.Sprint(n, "/3")); err == nil && shard.Picks(name) {
				got += fmt.Sprint(n)
			}
		}
	}
	if got != "222312" {
		t.Errorf("got %s", got)
	}
	for _, bad := range []string{"", "1", "0/3", "4/3", "1/0", "-1/3", "1/3/5"} {
		if _, err := ParseShard(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("billing-*")
	f.Add("/a+/")
	f.Fuzz(func(t *testing.T, s string) {
		if p, err := Parse(s); err == nil && s[0] != '/' && !(Filter{Include: []Pattern{p}}).Picks(s) {
			t.Fatalf("%q does not match itself", s)
		}
	})
}
