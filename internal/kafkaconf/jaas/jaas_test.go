package jaas_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"example.com/tidemark/internal/kafkaconf/jaas"
)

type options = map[string]string

var valid = map[string]options{
	"a.B\u00a0required\u00a0p='\u00a0';":                     {"p": "\u00a0"},
	`a.B required;`:                                          {},
	`a.B required username="svc" password="pa,ss=1";`:        {"username": "svc", "password": "pa,ss=1"},
	"a.B REQUIRED\n\tuser_x = 'it\"s'\r\n flag=true ;\n":     {"user_x": `it"s`, "flag": "true"},
	`a.B optional p="a\"b\\c\'d;e//f/*g*/";`:                 {"p": `a"b\c'd;e//f/*g*/`},
	`a.B requisite p="\t\n\q\101\0\477\1011\ü";`:             {"p": "\t\nqA\x00'7A1ü"},
	`a.B sufficient username=$ConnectionString password="";`: {"username": "$ConnectionString", "password": ""},
	"/* x */ a.B required // y=1\n p=größe-1.2_3; // z":      {"p": "größe-1.2_3"},
	`a.B required "user_a@b"="1"p="2" p=3;`:                  {"user_a@b": "1", "p": "3"},
}

func TestParse(t *testing.T) {
	for text, want := range valid {
		got, err := jaas.Parse(text)
		if err != nil || got.Name != "a.B" || !maps.Equal(got.Options, want) {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

var invalid = map[string]string{
	``:                                    "class name",
	`;`:                                   "class name",
	`a.B password="hunter2";`:             `"required" must follow`,
	`KafkaClient { a.B required; };`:      "KafkaClient",
	`"a.B required p='hunter2';"`:         "quotes",
	`a.B required`:                        `must end with ";"`,
	`a.B required p="hunter2"`:            `must end with ";"`,
	`a.B required p="hunter2;`:            "option 1: the value's closing quote",
	"a.B required p=\"hunter2\n\";":       "closing quote",
	`a.B required p="hunter2\`:            "closing quote",
	`a.B required u="x" p=;`:              "option 2: the value is missing",
	`a.B required p="a"hunter2";`:         "option 2: expected",
	`a.B required p=a+hunter2;`:           "needs quotes",
	`a.B required p=“hunter2”;`:           "typographic",
	`a.B required p="x"; hunter2 option;`: "only one login module",
}

func TestErrorsNameTheCauseAndQuoteNothing(t *testing.T) {
	for text, want := range invalid {
		_, err := jaas.Parse(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q): error %v, want one with %q", text, err, want)
		}
	}
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

// FuzzParse checks that any password survives quoting, and that whatever
// parses means the same once written out again.
func FuzzParse(f *testing.F) {
	for text := range valid {
		f.Add(text)
	}
	for text := range invalid {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		roundTrip(t, jaas.Module{Name: "a.B", Options: options{"password": text}})
		if module, err := jaas.Parse(text); err == nil {
			roundTrip(t, module)
		}
	})
}

func roundTrip(t *testing.T, want jaas.Module) {
	t.Helper()
	text := fmt.Sprintf(`"%s" required`, escaper.Replace(want.Name))
	for key, value := range want.Options {
		text += fmt.Sprintf(` "%s"="%s"`, escaper.Replace(key), escaper.Replace(value))
	}
	got, err := jaas.Parse(text + ";")
	if err != nil || got.Name != want.Name || !maps.Equal(got.Options, want.Options) {
		t.Fatalf("Parse(%q) = %q, %v; want %q", text, got, err, want)
	}
}

// No file may panic the reader, and what it accepts must be whole modules.
func FuzzSections(f *testing.F) {
	f.Add(`A { m required a="b;}"; /* ; */ n optional; }; // {`)
	f.Fuzz(func(t *testing.T, text string) {
		sections, _ := jaas.Sections(text)
		for name, modules := range sections {
			for _, module := range modules {
				if name == "" || !strings.HasSuffix(module, ";") {
					t.Fatalf("section %q has the module %q", name, module)
				}
			}
		}
	})
}
