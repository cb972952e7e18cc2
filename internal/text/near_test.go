package text_test

import (
	"strings"
	"testing"

	"example.com/tidemark/internal/text"
)

func TestNearest(t *testing.T) {
	long := strings.Repeat("ab", 16000)
	names := []string{"checkouts", "checkout", "billing", "größe", "ab", long}
	for typed, want := range map[string]string{
		"chekout": "checkout", "chekcout": "checkout", "CHECKOUT": "checkout", "checkoutx": "checkouts", "checkout": "checkouts",
		"biling": "billing", "grösse": "", "große": "größe", "AB": "ab", "ac": "", "": "", "shipping": "", "x" + long + "y": long,
	} {
		if got, found := text.Nearest(typed, names); got != want || found != (want != "") {
			t.Errorf("%.20q: got %.20q, want %.20q", typed, got, want)
		}
	}
}
