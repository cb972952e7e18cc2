package keystore

import (
	"bytes"
	"crypto/sha1"
	"crypto/subtle"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// The JKS format is read here because the Go libraries for it take only passwords in Latin-1.
const (
	jksVersion     = 2
	jksKeyEntry    = 1
	jksTrustEntry  = 2
	jksDigestSpice = "Mighty Aphrodite"
)

var errJKSDamaged = errors.New("the JKS store is damaged")

// jksEntries has the chains of the keys first, and then the trusted certificates.
type jksEntries struct{ sealedKeys, chains, trusted [][]byte }

func readJKS(data []byte, open access) (contents, error) {
	rest := cryptobyte.String(data)
	var entries jksEntries
	if !entries.read(&rest) || len(rest) < sha1.Size {
		return contents{}, errJKSDamaged
	}
	// Given no password, Java skips the check, and many trust stores rely on that.
	digest := sha1.Sum(slices.Concat(javaChars(open.storePassword), []byte(jksDigestSpice), data[:len(data)-len(rest)]))
	if open.storePassword != "" && !bytes.HasPrefix(rest, digest[:]) {
		return contents{}, errStorePassword
	}
	found := contents{certificates: slices.Concat(entries.chains, entries.trusted)}
	for i := 0; open.wantKeys && i < len(entries.sealedKeys); i++ {
		der, err := unsealJKSKey(entries.sealedKeys[i], javaChars(open.keyPassword))
		if err != nil {
			return contents{}, err
		}
		key, err := parseKey(der)
		if err != nil {
			return contents{}, err
		}
		found.keys = append(found.keys, key)
	}
	return found, nil
}

func (e *jksEntries) read(s *cryptobyte.String) bool {
	var version, count, tag, chain uint32
	var name cryptobyte.String
	blob := func(into *[][]byte) bool {
		var size uint32
		*into = append(*into, nil)
		return s.ReadUint32(&size) && s.ReadBytes(&(*into)[len(*into)-1], int(size))
	}
	certificate := func(into *[][]byte) bool {
		return (version < jksVersion || s.ReadUint16LengthPrefixed(&name)) && blob(into)
	}

	ok := s.Skip(4) && s.ReadUint32(&version) && version <= jksVersion && s.ReadUint32(&count)
	for ; ok && count > 0; count-- {
		ok = s.ReadUint32(&tag) && s.ReadUint16LengthPrefixed(&name) && s.Skip(8) // its alias and its date
		if tag == jksTrustEntry {
			ok = ok && certificate(&e.trusted)
			continue
		}
		for ok = ok && tag == jksKeyEntry && blob(&e.sealedKeys) && s.ReadUint32(&chain); ok && chain > 0; chain-- {
			ok = certificate(&e.chains)
		}
	}
	return ok
}

// unsealJKSKey undoes Sun's own cipher: a salt, the key under a chain of SHA-1 digests, and a check.
func unsealJKSKey(sealed, password []byte) ([]byte, error) {
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	if _, err := asn1.Unmarshal(sealed, &info); err != nil || len(info.Data) < 2*sha1.Size {
		return nil, errJKSDamaged
	}
	pad, key := [sha1.Size]byte(info.Data), slices.Clone(info.Data[sha1.Size:len(info.Data)-sha1.Size])
	for block := range slices.Chunk(key, sha1.Size) {
		pad = sha1.Sum(slices.Concat(password, pad[:]))
		subtle.XORBytes(block, block, pad[:])
	}
	if check := sha1.Sum(slices.Concat(password, key)); !bytes.HasSuffix(info.Data, check[:]) {
		return nil, errKeyPassword
	}
	return key, nil
}
