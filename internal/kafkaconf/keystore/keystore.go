// Package keystore loads the certificates and keys that Kafka's ssl.* settings
// name, in Java's spelling or librdkafka's. A file's format is taken from its
// contents: PEM, DER, JKS or PKCS12.
package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/tidemark/internal/text"
)

const maxFileSize = 16 << 20

var (
	errStorePassword = errors.New("the store's password is wrong or missing")
	errKeyPassword   = errors.New("the key's password (ssl.key.password) is wrong or missing")
)

// Settings gives access to the ssl.* settings.
type Settings struct {
	Get     func(key string) string  // "" for a setting that is absent
	Resolve func(path string) string // nil takes paths as they are
}

// contents is what one or more files hold.
type contents struct {
	certificates [][]byte // DER
	keys         []crypto.PrivateKey
}

func (c *contents) add(more contents) {
	c.certificates = append(c.certificates, more.certificates...)
	c.keys = append(c.keys, more.keys...)
}

// access says how to open a file.
type access struct {
	storePassword, keyPassword string
	wantKeys                   bool
}

// Trusted returns the certificates to verify a peer against, or nil if no
// setting names any.
func (s Settings) Trusted() (*x509.CertPool, error) {
	if err := s.checkType("ssl.truststore.type"); err != nil {
		return nil, err
	}
	var pool *x509.CertPool
	for _, key := range []string{"ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem"} {
		// librdkafka's "probe" means the system's certificates.
		if value := s.Get(key); value == "" || value == "probe" {
			continue
		}
		found, err := s.read(key, access{storePassword: s.Get("ssl.truststore.password")})
		if errors.Is(err, errStorePassword) {
			err = fmt.Errorf("%w (ssl.truststore.password)", err)
		}
		if err != nil {
			return nil, err
		}
		certificates, err := parseCertificates(found.certificates)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		pool = cmp.Or(pool, x509.NewCertPool())
		for _, certificate := range certificates {
			pool.AddCert(certificate)
		}
	}
	return pool, nil
}

// Identities returns each private key with its chain of certificates. It
// returns none if no setting names a key, or a store holds only certificates.
func (s Settings) Identities() ([]tls.Certificate, error) {
	if err := s.checkType("ssl.keystore.type"); err != nil {
		return nil, err
	}
	password := s.Get("ssl.keystore.password")
	open := access{storePassword: password, keyPassword: cmp.Or(s.Get("ssl.key.password"), password), wantKeys: true}
	var all contents
	var used []string
	for _, key := range []string{
		"ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain",
		"ssl.key.location", "ssl.key.pem", "ssl.certificate.location", "ssl.certificate.pem",
	} {
		if s.Get(key) == "" {
			continue
		}
		found, err := s.read(key, open)
		if errors.Is(err, errStorePassword) {
			err = fmt.Errorf("%w (ssl.keystore.password)", err)
		}
		if err != nil {
			return nil, err
		}
		all.add(found)
		used = append(used, key)
	}
	if len(all.keys) == 0 && (len(used) == 0 || slices.Equal(used, []string{"ssl.keystore.location"})) {
		return nil, nil
	}
	identities, err := all.identities()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(used, " and "), err)
	}
	return identities, nil
}

func (s Settings) checkType(key string) error {
	if !slices.Contains([]string{"", "JKS", "PKCS12", "PEM"}, strings.ToUpper(s.Get(key))) {
		return fmt.Errorf("%s: only JKS, PKCS12 and PEM are supported", key)
	}
	return nil
}

// read opens what a setting holds or points to.
func (s Settings) read(key string, open access) (found contents, err error) {
	value := s.Get(key)
	switch inline := !strings.HasSuffix(key, ".location"); {
	case inline:
		found, err = readPEM([]byte(value), open)
	case strings.Contains(value, pemStart):
		// As a path, the text would be quoted in the error, key and all.
		err = errors.New("it must be a path, not PEM text")
	case s.Resolve != nil:
		found, err = readPath(s.Resolve(value), open)
	default:
		found, err = readPath(value, open)
	}
	if err != nil {
		return contents{}, fmt.Errorf("%s: %w", key, err)
	}
	return found, nil
}

func readPath(path string, open access) (contents, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() || open.wantKeys {
		return readFile(path, open)
	}
	entries, err := os.ReadDir(path)
	var all contents
	for _, entry := range entries {
		// As in OpenSSL, a directory of CAs may hold other things too.
		if found, err := readFile(filepath.Join(path, entry.Name()), open); err == nil {
			all.add(found)
		}
	}
	return all, err
}

func readFile(path string, open access) (contents, error) {
	f, err := os.Open(path)
	if err != nil {
		return contents{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return contents{}, err
	}
	found, err := decode(data, open)
	if err != nil {
		return contents{}, fmt.Errorf("%s: %w", path, err)
	}
	return found, nil
}

func decode(data []byte, open access) (contents, error) {
	decoded := text.Decode(data)
	switch {
	case len(data) > maxFileSize:
		return contents{}, errors.New("too large for a key or certificate file")
	case bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")):
		return readJKS(data, open)
	case bytes.HasPrefix(data, []byte("\xce\xce\xce\xce")):
		return contents{}, errors.New("JCEKS is not supported; convert it with keytool -importkeystore -deststoretype PKCS12")
	case bytes.Contains(decoded, []byte(pemStart)):
		return readPEM(decoded, open)
	case isPKCS12(data):
		return readPKCS12(data, open)
	}
	if _, err := x509.ParseCertificate(data); err == nil {
		return contents{certificates: [][]byte{data}}, nil
	}
	return contents{}, errors.New("not a complete PEM, JKS or PKCS12 file")
}

// parseCertificates needs only one to be readable: old bundles of public CAs
// hold a few that Go refuses.
func parseCertificates(encoded [][]byte) ([]*x509.Certificate, error) {
	var parsed []*x509.Certificate
	failure := errors.New("no certificate was found")
	for _, der := range encoded {
		if certificate, err := x509.ParseCertificate(der); err != nil {
			failure = err
		} else {
			parsed = append(parsed, certificate)
		}
	}
	if len(parsed) == 0 {
		return nil, failure
	}
	return parsed, nil
}

// identities pairs keys with certificates, in whatever order those were stored.
func (c contents) identities() ([]tls.Certificate, error) {
	if len(c.keys) == 0 {
		return nil, errors.New("no private key was found")
	}
	certificates, err := parseCertificates(c.certificates)
	if err != nil {
		return nil, err
	}
	var identities []tls.Certificate
	for _, key := range c.keys {
		leaf := slices.IndexFunc(certificates, func(certificate *x509.Certificate) bool { return belongsTo(certificate, key) })
		if leaf < 0 {
			return nil, errors.New("no certificate belongs to the private key")
		}
		identities = append(identities, tls.Certificate{
			PrivateKey: key, Leaf: certificates[leaf], Certificate: chain(certificates[leaf], certificates),
		})
	}
	return identities, nil
}

func belongsTo(certificate *x509.Certificate, key crypto.PrivateKey) bool {
	signer, signs := key.(crypto.Signer)
	public, compares := certificate.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	return signs && compares && public.Equal(signer.Public())
}

// chain returns leaf and then its issuers, as far as candidates have them.
func chain(leaf *x509.Certificate, candidates []*x509.Certificate) [][]byte {
	var encoded [][]byte
	candidates = slices.Clone(candidates)
	for last := leaf; ; {
		encoded = append(encoded, last.Raw)
		candidates = slices.DeleteFunc(candidates, last.Equal)
		issuer := slices.IndexFunc(candidates, func(c *x509.Certificate) bool {
			return bytes.Equal(c.RawSubject, last.RawIssuer) && last.CheckSignatureFrom(c) == nil
		})
		if issuer < 0 {
			return encoded
		}
		last = candidates[issuer]
	}
}
