package offsetfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
)

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

func backupOf(offsets string) string {
	return "{\"format\": \"tidemark-offsets\", \"version\": 1,\n\"groups\": [{\"group\": \"billing\", \"offsets\": [\n" + offsets + "\n]}]}\n"
}

func summary(f *File) string {
	var rows []string
	for _, g := range f.Groups {
		for _, o := range g.Offsets {
			rows = append(rows, fmt.Sprintf("%s/%s:%d=%d", g.Name, o.Topic, o.Partition, o.Offset))
		}
	}
	return strings.Join(rows, " ")
}

const (
	unnamed = "/orders:0=120 /orders:1=4500"
	named   = "billing/orders:0=120 billing/orders:1=4500"
)

var readable = map[string]struct{ text, want string }{
	"export of one group":   {"orders,0,120\norders,1,4500\n\n", unnamed},
	"export of many groups": {"billing,orders,0,120\nbilling,orders,1,4500\n", named},
	"PowerShell redirect":   {utf16(unicode.LittleEndian, unicode.UseBOM, "\r\norders,0,120\r\norders,1,4500\r\n"), unnamed},
	"UTF-16, big-endian":    {utf16(unicode.BigEndian, unicode.UseBOM, "orders,0,120\norders,1,4500\n"), unnamed},
	"PowerShell Export-Csv": {"#TYPE System.Object\r\n\"Offset\",\"Group\",\"Topic\",\"Partition\"\r\n\"120\",\"billing\",\"orders\",\"0\"\r\n\"4500\",\"billing\",\"orders\",\"1\"\r\n", named},
	"spreadsheet":           {"\ufeffBefore, the release;;\r\n;;\r\nTopic;Partition;Offset\r\n\"orders\";0; 120\r\n\"orders\";1;4500,00\r\n;;\r\n", unnamed},
	"title in Windows-1252": {"Gr\xf6\xdfe\ntopic,partition,offset\norders,0,120\norders,1,4500\n", unnamed},
	"separator line":        {"sep=;\norders;0;120\norders;1;4500\n", unnamed},
	"tabs and a margin":     {"\torders\t0\t120\t\n\torders\t1\t4500\t\n", unnamed},
	"notes beside":          {"topic,partition,new offset,note\norders,0,120,ask Ops\norders,1,4500\n", unnamed},
	"classic Mac":           {"orders,0,120\rorders,1,4500\r", unnamed},
	"two files joined":      {"topic,partition,offset\norders,0,120\ntopic,partition,offset\norders,0,120\norders,1,4500\n", unnamed},
	"numeric names":         {"7,8,0,1\n", "7/8:0=1"},
	"odd names":             {"\"a,\"\"b\"\"\",t,0,1\n\" a;b;1;2 \",t,0,2\n #a ,t,0,3\n=1+1,t,0,4\n", `a,"b"/t:0=1  a;b;1;2 /t:0=2 #a/t:0=3 =1+1/t:0=4`},
	"name like JSON":        {"{a},t,0,1\n", "{a}/t:0=1"},
	"backup by PowerShell":  {utf16(unicode.LittleEndian, unicode.UseBOM, backupOf(`{"topic": "orders", "partition": 0, "offset": 120, "metadata": null}`)), "billing/orders:0=120"},
}

var unreadable = map[string]struct{ text, want string }{
	"empty":                {"\n", "line 1: the file holds no offsets"},
	"header alone":         {"topic,partition,offset\n", "line 1: no offsets follow"},
	"other text":           {"\nGROUP TOPIC PARTITION NEW-OFFSET\n", "line 2: want topic,partition,offset"},
	"workbook":             {"PK\x03\x04", "line 1: this is a workbook"},
	"conflict":             {"orders,0,120\norders,0,130\n", "line 2: orders:0 at offset 130 conflicts with line 1"},
	"empty offset":         {"orders,0,120\norders,1,\n", "line 2: the offset is empty"},
	"empty first offset":   {"billing,orders,1,\n", "line 1: the offset is empty"},
	"rounded":              {"orders,0,1.23457E+11\n", `line 1: the offset "1.23457E+11" is in scientific notation`},
	"thousands":            {"orders;0;120.000\n", "line 1: the offset \"120.000\" has a decimal or thousands separator"},
	"unquoted thousands":   {"orders,0,120\norders,1,4,500\n", "line 2: want 3 fields, as on line 1, but found 4"},
	"cut in a row":         {"billing,orders,0,120\nbilling,orders,1", "line 2: want 4 fields"},
	"cut in a quote":       {"orders,0,120\norders,1,\"45", "line 2: a quotation mark"},
	"unmarked UTF-16":      {utf16(unicode.BigEndian, unicode.IgnoreBOM, "orders,0,120\n"), "line 1: binary data, or UTF-16 with no byte order mark"},
	"cut in a character":   {utf16(unicode.LittleEndian, unicode.UseBOM, "orders,0,120\n")[:25], "line 1: the file is cut short"},
	"damaged first row":    {"orders,O,120\norders,1,4500\n", `line 1: the partition "O" is not a whole number`},
	"title, no header":     {"Release 7,,\norders,0,120\n", "line 1: the partition is empty; if this is a title"},
	"offsets above header": {"orders,0,120\ntopic,partition,offset\norders,1,4500\n", "line 2: the partition"},
	"two offset columns":   {"topic,partition,current-offset,new-offset\norders,0,1,2\n", "line 1: "},
	"negative":             {"orders,0,-1\n", "line 1: the offset -1 is negative"},
	"overflow":             {"orders,4294967296,1\n", "line 1: the partition \"4294967296\" is too large"},
	"bad topic":            {"or ders,0,1\n", `line 1: "or ders" is not a topic name`},
	"group left blank":     {"billing,orders,0,1\n,orders,1,1\n", "line 2: the group is empty"},
	"group not UTF-8":      {"gr\xf6\xdfe,orders,0,1\n", "save the file as UTF-8"},
	"other JSON":           {`{"partitions": []}`, "line 1: this JSON is not a backup"},
	"newer backup":         {"{\"format\": \"tidemark-offsets\", \"novel\": 1,\n\"version\": 3}", "line 2: the backup has format version 3"},
	"no offset":            {backupOf(`{"topic": "orders", "partition": 0}`), `line 3: "offset" is missing`},
	"null offset":          {backupOf(`{"topic": "orders", "partition": 0, "offset": null}`), `line 3: "offset" cannot be "null"`},
	"rounded offset":       {backupOf("{\"topic\": \"orders\", \"partition\": 0,\n\"offset\": 1.2e+17}"), `line 4: "offset" cannot be`},
	"misspelt field":       {backupOf(`{"topic": "orders", "partition": 0, "offest": 1}`), `line 3: "offest" is not a field`},
	"repeated field":       {backupOf(`{"topic": "orders", "partition": 0, "offset": 1, "offset": 2}`), `line 3: "offset" appears twice`},
	"two backups joined":   {backupOf("") + backupOf(""), "line 5: the JSON is damaged"},
}

func TestRead(t *testing.T) {
	for name, c := range readable {
		f, err := Read(strings.NewReader(c.text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if summary(f) != c.want || f.Unnamed != (c.want == unnamed) || f.Warnings != nil {
			t.Errorf("%s: got %+v, want %s", name, f, c.want)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	for name, c := range unreadable {
		if f, err := Read(strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %+v, %v; want an error with %q", name, f, err, c.want)
		}
	}
}

func TestLastLineWithoutBreakIsFlagged(t *testing.T) {
	f, err := Read(strings.NewReader("orders,0,120\norders,1,45"))
	if err != nil || len(f.Warnings) != 1 || !strings.HasPrefix(f.Warnings[0], "line 2 ") {
		t.Fatalf("got %+v, %v; want a warning about line 2", f, err)
	}
}

func fixture(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/backup-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestVersion1(t *testing.T) {
	want := &File{
		ClusterID: "q1Sh-9_ISia_zwGINzRvyQ",
		CreatedAt: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC),
		Groups: []Group{{Name: "billing", Offsets: []Offset{
			{Topic: "orders", TopicID: "Vx3kQ0n2TQ6m1Zr8b5cJ7A", Offset: 120, Metadata: "batch=7", Line: 10},
			{Topic: "orders", Partition: 1, Offset: 1<<53 + 1, LeaderEpoch: -1, Metadata: "\xff\x00", Line: 18},
		}}, {Name: "idle"}},
	}
	got, err := Read(bytes.NewReader(fixture(t)))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatalf("Read: %v\n%s", err, diff)
	}
	var written bytes.Buffer
	err = Write(&written, want)
	if diff := cmp.Diff(string(fixture(t)), written.String()); err != nil || diff != "" {
		t.Fatalf("Write: %v\n%s", err, diff)
	}
}

var namesALine = regexp.MustCompile(`^line [1-9]\d*: `)

func TestBackupCutAnywhereIsRefused(t *testing.T) {
	data := bytes.TrimSpace(fixture(t))
	for n := range data {
		if _, err := Read(bytes.NewReader(data[:n])); err == nil || !namesALine.MatchString(err.Error()) {
			t.Errorf("cut to %d bytes: error = %v", n, err)
		}
	}
}

func TestOversizedFileIsRefusedUnread(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "huge.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Truncate(MaxSize + 1); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(file); !errors.Is(err, errTooLarge) {
		t.Fatalf("error = %v", err)
	}
	if _, err := file.Read(make([]byte, 1)); err != nil {
		t.Fatalf("the file was read to its end: %v", err)
	}
}

// A file is refused with its line, or survives being written as a backup.
func FuzzRead(f *testing.F) {
	f.Add(fixture(f))
	for _, c := range readable {
		f.Add([]byte(c.text))
	}
	for _, c := range unreadable {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Read(bytes.NewReader(data))
		if err != nil {
			if !namesALine.MatchString(err.Error()) {
				t.Fatalf("the error names no line: %v", err)
			}
			return
		}
		first.CreatedAt = time.Time{} // Go reads some zone offsets that it will not write.
		var backup bytes.Buffer
		if err := Write(&backup, first); err != nil {
			t.Fatal(err)
		}
		second, err := Read(&backup)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(first.Groups, second.Groups, cmpopts.IgnoreFields(Offset{}, "Line")); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAVersionThatIsNoWholeNumberIsNamed(t *testing.T) {
	for _, version := range []string{`"1"`, "1.0"} {
		_, err := Read(strings.NewReader(`{"format": "tidemark-offsets", "version": ` + version + `, "groups": []}`))
		if err == nil || !strings.Contains(err.Error(), `write "version": 1`) {
			t.Errorf("%s: %v", version, err)
		}
	}
}
