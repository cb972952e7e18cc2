package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"

	"example.com/tidemark/internal/text"
)

const maxIncludes = 100

// usedDefaults are the keys of [libdefaults] that bear on a client's tickets.
var usedDefaults = []string{
	"default_realm", "dns_lookup_kdc", "udp_preference_limit", "ticket_lifetime", "clockskew", "canonicalize", "allow_weak_crypto",
	"default_tkt_enctypes", "default_tgs_enctypes", "default_ccache_name", "default_client_keytab_name", "default_keytab_name", "permitted_enctypes",
}

// profile is what is needed of krb5.conf. The library follows no include, lets a section
// replace an earlier one, and refuses values in Red Hat's stock file, so it is given only this.
type profile struct {
	defaults, domains map[string]string // the first value wins
	kdcs              map[string][]string
	filesRead         int
}

// readProfile reads a list of files, as in KRB5_CONFIG. One of them must exist.
func readProfile(paths string) (*profile, error) {
	p := &profile{defaults: map[string]string{}, domains: map[string]string{}, kdcs: map[string][]string{}}
	var missing error
	for _, path := range filepath.SplitList(paths) {
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			missing = err
		} else if err := p.read(path); err != nil {
			return nil, err
		}
	}
	if p.filesRead == 0 {
		return nil, missing
	}
	return p, nil
}

func (p *profile) read(path string) error {
	if p.filesRead++; p.filesRead > maxIncludes {
		return fmt.Errorf("%s: more than %d files are included", path, maxIncludes)
	}
	data, err := readFile(path)
	if err != nil {
		return err
	}
	var within []string // the section, then each open block
	for line := range strings.Lines(string(text.Decode(data))) {
		line = strings.TrimSpace(line)
		directive, operand, _ := strings.Cut(strings.Replace(line, "\t", " ", 1), " ")
		key, value, assigns := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.Trim(value, " \t\"")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case directive == "include":
			err = p.read(strings.TrimSpace(operand))
		case directive == "includedir":
			err = p.readDirectory(strings.TrimSpace(operand))
		case line[0] == '[':
			within = []string{strings.Trim(line, "[]*")}
		case line[0] == '}' && len(within) > 1:
			within = within[:len(within)-1]
		case assigns && (value == "{" || value == "" && slices.Equal(within, []string{"realms"})): // the brace may stand on the next line
			within = append(within, key)
		case assigns && value != "":
			p.set(within, key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *profile) readDirectory(dir string) error {
	entries, err := os.ReadDir(dir)
	included := regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)
	for _, entry := range entries {
		if err == nil && !entry.IsDir() && included.MatchString(entry.Name()) {
			err = p.read(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

func (p *profile) set(within []string, key, value string) {
	switch {
	case slices.Equal(within, []string{"libdefaults"}) && slices.Contains(usedDefaults, key) && p.defaults[key] == "":
		p.defaults[key] = value
	case slices.Equal(within, []string{"domain_realm"}) && p.domains[key] == "":
		p.domains[key] = value
	case len(within) == 2 && within[0] == "realms" && key == "kdc":
		p.kdcs[within[1]] = append(p.kdcs[within[1]], value)
	}
}

func (p *profile) forLibrary() (*config.Config, error) {
	var b strings.Builder
	b.WriteString("[libdefaults]\ndns_lookup_kdc = true\n") // as for MIT and Java
	for key, value := range p.defaults {
		if !strings.HasSuffix(key, "_enctypes") {
			fmt.Fprintf(&b, "%s = %s\n", key, value)
		}
	}
	for _, key := range []string{"default_tkt_enctypes", "default_tgs_enctypes"} {
		fmt.Fprintf(&b, "%s = %s\n", key, strings.Join(spellOut(cmp.Or(p.defaults[key], p.defaults["permitted_enctypes"], "DEFAULT")), " "))
	}
	b.WriteString("[realms]\n")
	for realm, kdcs := range p.kdcs {
		fmt.Fprintf(&b, "%s = {\nkdc = %s\n}\n", realm, strings.Join(kdcs, "\nkdc = "))
	}
	b.WriteString("[domain_realm]\n")
	for domain, realm := range p.domains {
		fmt.Fprintf(&b, "%s = %s\n", domain, realm)
	}
	var conf *config.Config
	err := unpanic(func() (err error) {
		conf, err = config.NewFromString(b.String())
		return err
	})
	return conf, err
}

const aesTypes = "aes256-cts-hmac-sha1-96 aes128-cts-hmac-sha1-96 aes256-cts-hmac-sha384-192 aes128-cts-hmac-sha256-128"

// families stand for several types of key. The library knows none of them, and its own default lacks the SHA-2 types.
var families = map[string]string{"default": aesTypes + " arcfour-hmac-md5", "aes": aesTypes, "rc4": "arcfour-hmac-md5"}

// spellOut names each type of key in a list such as "DEFAULT -rc4".
func spellOut(list string) (types []string) {
	for word := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		name := strings.TrimLeft(word, "+-")
		for named := range strings.FieldsSeq(cmp.Or(families[name], name)) {
			same := func(other string) bool { return etypeID.ETypesByName[other] == etypeID.ETypesByName[named] }
			if word[0] == '-' {
				types = slices.DeleteFunc(types, same)
			} else if !slices.ContainsFunc(types, same) {
				types = append(types, named)
			}
		}
	}
	return types
}
