package kerberos

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"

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
	// These defaults are MIT's and Java's. The library's own lack the SHA-2 types, and look up no KDC.
	types := p.defaults["permitted_enctypes"]
	if types == "" || strings.Contains(types, "DEFAULT") {
		types = "aes256-cts-hmac-sha1-96 aes128-cts-hmac-sha1-96 aes256-cts-hmac-sha384-192 aes128-cts-hmac-sha256-128 arcfour-hmac-md5"
	}
	fmt.Fprintf(&b, "[libdefaults]\ndns_lookup_kdc = true\ndefault_tkt_enctypes = %[1]s\ndefault_tgs_enctypes = %[1]s\n", strings.ReplaceAll(types, ",", " "))
	for key, value := range p.defaults {
		fmt.Fprintf(&b, "%s = %s\n", key, strings.ReplaceAll(value, ",", " "))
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
