package keystore

import (
	"crypto"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"

	"software.sslmate.com/src/go-pkcs12"
)

// The parts of RFC 7292 that lie outside a store's encryption.
type (
	pfx struct {
		Version int
		Safes   tagged
		MAC     asn1.RawValue `asn1:"optional"`
	}
	// tagged is a ContentInfo or a SafeBag.
	tagged struct {
		Type       asn1.ObjectIdentifier
		Value      asn1.RawValue `asn1:"tag:0,explicit"`
		Attributes asn1.RawValue `asn1:"optional"`
	}
	pfxMAC struct {
		Digest struct {
			Hash pkix.AlgorithmIdentifier
			Sum  []byte
		}
		Salt []byte
	}
)

var (
	oidData         = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidPlainKeyBag  = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 1}
	oidLockedKeyBag = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2}
	oidSHA1         = asn1.ObjectIdentifier{1, 3, 14, 3, 2, 26}
)

func isPKCS12(data []byte) bool {
	_, err := asn1.Unmarshal(data, new(pfx))
	return err == nil
}

// readPKCS12 works around the library, which reads just two shapes of store:
// only certificates that Java marked as trusted, or exactly one key under the
// store's own password. So the keys are taken out and read here, and the
// library gets the certificates in a store of the second shape.
func readPKCS12(data []byte, open access) (found contents, err error) {
	var store pfx
	if _, err := asn1.Unmarshal(data, &store); err != nil {
		return found, err
	}
	if len(store.MAC.FullBytes) == 0 {
		open.storePassword = "" // a store with no password, as Java's own cacerts is
	}
	certificates, err := pkcs12.DecodeTrustStore(data, open.storePassword)
	var keys []tagged
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return found, errStorePassword
	case err != nil:
		if keys, certificates, err = store.separate(open.storePassword); err != nil {
			return found, fmt.Errorf("cannot read the PKCS12 store: %w", err)
		}
	}
	for _, certificate := range certificates {
		found.certificates = append(found.certificates, certificate.Raw)
	}
	if !open.wantKeys {
		return found, nil
	}
	for _, bag := range keys {
		key, err := bag.key(open)
		if err != nil {
			return found, err
		}
		found.keys = append(found.keys, key)
	}
	return found, nil
}

func (bag tagged) key(open access) (crypto.PrivateKey, error) {
	if bag.Type.Equal(oidPlainKeyBag) {
		return parseKey(bag.Value.Bytes)
	}
	key, err := decryptPKCS8(bag.Value.Bytes, open.keyPassword)
	if errors.Is(err, errKeyPassword) {
		// librdkafka ignores ssl.key.password here, so a stale one may be set.
		return decryptPKCS8(bag.Value.Bytes, open.storePassword)
	}
	return key, err
}

func (store pfx) separate(password string) (keys []tagged, certificates []*x509.Certificate, err error) {
	safes, err := unpack(store.Safes)
	if err != nil {
		return nil, nil, err
	}
	var encrypted, otherBags []tagged
	for _, safe := range safes {
		if !safe.Type.Equal(oidData) {
			encrypted = append(encrypted, safe)
			continue
		}
		bags, err := unpack(safe)
		if err != nil {
			return nil, nil, err
		}
		for _, bag := range bags {
			if bag.Type.Equal(oidPlainKeyBag) || bag.Type.Equal(oidLockedKeyBag) {
				keys = append(keys, bag)
			} else {
				otherBags = append(otherBags, bag)
			}
		}
	}
	rebuilt, err := withStandInKey(encrypted, otherBags, password)
	if err != nil {
		return nil, nil, err
	}
	_, first, rest, err := pkcs12.DecodeChain(rebuilt, password)
	return keys, append([]*x509.Certificate{first}, rest...), err
}

func withStandInKey(encrypted, bags []tagged, password string) ([]byte, error) {
	standIn, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return nil, err
	}
	plain, _, err := pack(append(bags, tag(oidPlainKeyBag, standIn)))
	if err != nil {
		return nil, err
	}
	safes, signed, err := pack(append(encrypted, plain))
	if err != nil {
		return nil, err
	}
	var mac pfxMAC
	sum := hmac.New(sha1.New, derivation{Iterations: 1}.pkcs12(password, forMAC, sha1.Size))
	sum.Write(signed)
	mac.Digest.Hash.Algorithm, mac.Digest.Sum = oidSHA1, sum.Sum(nil)
	encodedMAC, err := asn1.Marshal(mac)
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(pfx{Version: 3, Safes: safes, MAC: asn1.RawValue{FullBytes: encodedMAC}})
}

func tag(kind asn1.ObjectIdentifier, der []byte) tagged {
	return tagged{Type: kind, Value: asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: der}}
}

// unpack reads the list that a container of plain data holds.
func unpack(container tagged) (items []tagged, err error) {
	var list []byte
	if _, err = asn1.Unmarshal(container.Value.Bytes, &list); err == nil {
		_, err = asn1.Unmarshal(list, &items)
	}
	return items, err
}

// pack is the reverse of unpack, and also returns the encoded list.
func pack(items []tagged) (container tagged, list []byte, err error) {
	if list, err = asn1.Marshal(items); err != nil {
		return container, nil, err
	}
	octets, err := asn1.Marshal(list)
	return tag(oidData, octets), list, err
}
