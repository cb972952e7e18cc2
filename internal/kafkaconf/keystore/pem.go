package keystore

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"regexp"
	"slices"
	"strings"
)

const pemStart = "-----BEGIN "

var (
	pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)
	// In a properties file line breaks vanish, or become blanks or a literal \n.
	pemFiller = regexp.MustCompile(`\s|\\[rn]?`)
)

func readPEM(data []byte, open access) (contents, error) {
	matches := pemBlock.FindAllSubmatch(data, -1)
	if len(matches) == 0 || len(matches) != bytes.Count(data, []byte(pemStart)) {
		return contents{}, errors.New(`the PEM text is missing or cut short; in a properties file, each line but its last must end with "\"`)
	}
	var found contents
	for _, match := range matches {
		block, err := decodeBlock(match[0], string(match[1]), match[2])
		switch {
		case err != nil:
			return contents{}, err
		case block.Type == "CERTIFICATE" || block.Type == "X509 CERTIFICATE":
			found.certificates = append(found.certificates, block.Bytes)
		case block.Type == "TRUSTED CERTIFICATE":
			if der, forTLS := withoutTrustSettings(block.Bytes); forTLS || open.wantKeys {
				found.certificates = append(found.certificates, der)
			}
		case strings.HasSuffix(block.Type, "PRIVATE KEY") && open.wantKeys:
			key, err := parsePEMKey(block, open.keyPassword)
			if err != nil {
				return contents{}, err
			}
			found.keys = append(found.keys, key)
		}
	}
	return found, nil
}

var (
	serverAuth = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	clientAuth = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 2}
	anyPurpose = asn1.ObjectIdentifier{2, 5, 29, 37, 0}
)

// withoutTrustSettings cuts off what OpenSSL appends to a certificate, and says whether that
// allows its use in TLS. A system's bundle in this form also lists CAs that are not to be trusted.
func withoutTrustSettings(data []byte) (der []byte, forTLS bool) {
	var certificate asn1.RawValue
	rest, err := asn1.Unmarshal(data, &certificate)
	if err != nil || len(rest) == 0 {
		return data, true
	}
	var uses struct {
		Trusted  []asn1.ObjectIdentifier `asn1:"optional"`
		Rejected []asn1.ObjectIdentifier `asn1:"optional,tag:0"`
	}
	_, err = asn1.Unmarshal(rest, &uses)
	lists := func(list []asn1.ObjectIdentifier, use asn1.ObjectIdentifier) bool {
		return slices.ContainsFunc(list, use.Equal) || slices.ContainsFunc(list, anyPurpose.Equal)
	}
	trusted := len(uses.Trusted) == 0 || lists(uses.Trusted, serverAuth) || lists(uses.Trusted, clientAuth)
	return certificate.FullBytes, err == nil && trusted && !lists(uses.Rejected, serverAuth)
}

func decodeBlock(whole []byte, label string, body []byte) (*pem.Block, error) {
	if block, _ := pem.Decode(whole); block != nil {
		return block, nil
	}
	der, err := base64.StdEncoding.DecodeString(string(pemFiller.ReplaceAll(body, nil)))
	if err != nil {
		return nil, errors.New("a PEM block is not valid base64")
	}
	return &pem.Block{Type: label, Bytes: der}, nil
}

func parsePEMKey(block *pem.Block, password string) (crypto.PrivateKey, error) {
	if block.Type == "ENCRYPTED PRIVATE KEY" {
		return decryptPKCS8(block.Bytes, password)
	}
	if block.Headers["DEK-Info"] == "" {
		return parseKey(block.Bytes)
	}
	der, err := x509.DecryptPEMBlock(block, []byte(password)) //nolint:staticcheck // weak, but OpenSSL before 3.0 wrote keys this way
	if err != nil && !errors.Is(err, x509.IncorrectPasswordError) {
		return nil, err
	}
	return parseDecryptedKey(der)
}

func parseKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("the private key is damaged, or is not RSA, ECDSA or Ed25519")
}
