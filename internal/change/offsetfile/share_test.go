package offsetfile

import (
	"os"
	"strings"
	"testing"
)

func TestVersion2NamesItsShareGroups(t *testing.T) {
	data, err := os.ReadFile("testdata/backup-v2.json")
	if err != nil {
		t.Fatal(err)
	}
	file, err := Read(strings.NewReader(string(data)))
	if err != nil || len(file.ShareGroups) != 1 || !file.ShareGroups["queue"] {
		t.Fatalf("got %+v, %v", file, err)
	}
	var again strings.Builder
	if err := Write(&again, file); err != nil || again.String() != string(data) {
		t.Errorf("wrote %s, %v; want the fixture", &again, err)
	}
	for want, edit := range map[string]*strings.Replacer{
		`"type" cannot be "Share"`: strings.NewReplacer(`"share"`, `"Share"`),
		"is both a share group":    strings.NewReplacer("billing", "queue"),
	} {
		if _, err := Read(strings.NewReader(edit.Replace(string(data)))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
