package keystore

import (
	"bytes"
	"fmt"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
)

// jksMismatch is all that the library tells of a failed integrity check.
const jksMismatch = "got invalid digest"

func readJKS(data []byte, open access) (contents, error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	if err := store.Load(bytes.NewReader(data), latin1(open.storePassword)); err != nil {
		if err.Error() != jksMismatch {
			return contents{}, fmt.Errorf("the JKS store is damaged: %w", err)
		}
		// Given no password, Java skips the check, and many trust stores rely on that.
		if open.storePassword != "" {
			return contents{}, errStorePassword
		}
	}
	var chains, trusted contents
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			trusted.certificates = append(trusted.certificates, entry.Certificate.Content)
			continue
		}
		found, err := readJKSKey(store, alias, open)
		if err != nil {
			return contents{}, err
		}
		chains.add(found)
	}
	chains.add(trusted)
	return chains, nil
}

func readJKSKey(store jks.KeyStore, alias string, open access) (found contents, err error) {
	certificates, err := store.GetPrivateKeyEntryCertificateChain(alias)
	for _, certificate := range certificates {
		found.certificates = append(found.certificates, certificate.Content)
	}
	if err != nil || !open.wantKeys {
		return found, err
	}
	entry, err := store.GetPrivateKeyEntry(alias, latin1(open.keyPassword))
	if err != nil {
		return found, errKeyPassword
	}
	key, err := parseKey(entry.PrivateKey)
	found.keys = append(found.keys, key)
	return found, err
}

// latin1 suits the library, which takes each byte for one of Java's characters.
func latin1(password string) []byte {
	var encoded []byte
	for _, r := range password {
		encoded = append(encoded, byte(r))
	}
	return encoded
}
