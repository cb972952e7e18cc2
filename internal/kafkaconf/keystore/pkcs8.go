package keystore

import (
	"bytes"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"unicode/utf16"
)

const (
	oidPBES2        = "1.2.840.113549.1.5.13"
	oidPBKDF2       = "1.2.840.113549.1.5.12"
	oidSHA1And3DES  = "1.2.840.113549.1.12.1.3" // the usual choice for Java, which long could not read PBES2
	mostIterations  = 10_000_000
	reencryptAdvice = "encrypt it again with: openssl pkcs8 -topk8 -v2 aes-256-cbc"
)

var errDamagedKey = errors.New("the encrypted key is damaged")

var pbkdf2Hashes = map[string]func() hash.Hash{
	"":                    sha1.New,
	"1.2.840.113549.2.7":  sha1.New,
	"1.2.840.113549.2.9":  sha256.New,
	"1.2.840.113549.2.10": sha512.New384,
	"1.2.840.113549.2.11": sha512.New,
}

var pbes2Ciphers = map[string]struct {
	keySize int
	build   func(key []byte) (cipher.Block, error)
}{
	"2.16.840.1.101.3.4.1.2":  {16, aes.NewCipher},
	"2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
	"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher},
	"1.2.840.113549.3.7":      {24, des.NewTripleDESCipher},
}

// derivation is the parameters of PBKDF2, of which PKCS #12 has the first two.
type derivation struct {
	Salt       []byte
	Iterations int
	KeyLength  int                      `asn1:"optional"`
	Hash       pkix.AlgorithmIdentifier `asn1:"optional"`
}

func parseDerivation(parameters asn1.RawValue) (d derivation, err error) {
	if _, err := asn1.Unmarshal(parameters.FullBytes, &d); err != nil || d.Iterations < 1 || d.Iterations > mostIterations {
		return d, errDamagedKey
	}
	return d, nil
}

func unsupportedEncryption(id asn1.ObjectIdentifier) error {
	return fmt.Errorf("the key's encryption (%s) is not supported; %s", id, reencryptAdvice)
}

// decryptPKCS8 reads an EncryptedPrivateKeyInfo (RFC 5958).
func decryptPKCS8(der []byte, password string) (crypto.PrivateKey, error) {
	var info struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return nil, errDamagedKey
	}
	var derive func(asn1.RawValue, string) (cipher.Block, []byte, error)
	switch info.Scheme.Algorithm.String() {
	case oidPBES2:
		derive = pbes2Cipher
	case oidSHA1And3DES:
		derive = tripleDESCipher
	default:
		return nil, unsupportedEncryption(info.Scheme.Algorithm)
	}
	block, iv, err := derive(info.Scheme.Parameters, password)
	if err != nil {
		return nil, err
	}
	if len(iv) != block.BlockSize() || len(info.Data)%block.BlockSize() != 0 {
		return nil, errDamagedKey
	}
	plain := make([]byte, len(info.Data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, info.Data)
	return parseDecryptedKey(plain)
}

// parseDecryptedKey takes noise for the sign of a wrong password, which is the
// only sign there is. Padding may follow the key.
func parseDecryptedKey(plain []byte) (crypto.PrivateKey, error) {
	var key struct {
		Raw     asn1.RawContent
		Version int
	}
	if _, err := asn1.Unmarshal(plain, &key); err != nil {
		return nil, errKeyPassword
	}
	return parseKey(key.Raw)
}

// pbes2Cipher follows RFC 8018, section 6.2.
func pbes2Cipher(parameters asn1.RawValue, password string) (block cipher.Block, iv []byte, err error) {
	var scheme struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
	if _, err := asn1.Unmarshal(parameters.FullBytes, &scheme); err != nil {
		return nil, nil, errDamagedKey
	}
	if scheme.Derivation.Algorithm.String() != oidPBKDF2 {
		return nil, nil, unsupportedEncryption(scheme.Derivation.Algorithm)
	}
	d, err := parseDerivation(scheme.Derivation.Parameters)
	if err != nil {
		return nil, nil, err
	}
	newHash, ok := pbkdf2Hashes[d.Hash.Algorithm.String()]
	if !ok {
		return nil, nil, unsupportedEncryption(d.Hash.Algorithm)
	}
	kind, ok := pbes2Ciphers[scheme.Cipher.Algorithm.String()]
	if !ok {
		return nil, nil, unsupportedEncryption(scheme.Cipher.Algorithm)
	}
	key, err := pbkdf2.Key(newHash, password, d.Salt, d.Iterations, kind.keySize)
	if err != nil {
		return nil, nil, err
	}
	block, err = kind.build(key)
	return block, scheme.Cipher.Parameters.Bytes, err
}

func tripleDESCipher(parameters asn1.RawValue, password string) (block cipher.Block, iv []byte, err error) {
	d, err := parseDerivation(parameters)
	if err != nil {
		return nil, nil, err
	}
	block, err = des.NewTripleDESCipher(d.pkcs12(password, forKey, 24))
	return block, d.pkcs12(password, forIV, des.BlockSize), err
}

// The purposes of bytes derived as in PKCS #12.
const (
	forKey = 1 + iota
	forIV
	forMAC
)

// pkcs12 derives size bytes with SHA-1, following RFC 7292, appendix B.2.
func (d derivation) pkcs12(password string, purpose byte, size int) []byte {
	input := slices.Concat(fillBlocks(d.Salt), fillBlocks(javaChars(password+"\x00")))
	var out []byte
	for len(out) < size {
		digest := sha1.Sum(slices.Concat(bytes.Repeat([]byte{purpose}, sha1.BlockSize), input))
		for range d.Iterations - 1 {
			digest = sha1.Sum(digest[:])
		}
		out = append(out, digest[:]...)
		// Each block of the input, read as a number, grows by the digest plus one.
		addend := fillBlocks(digest[:])
		for block := range slices.Chunk(input, sha1.BlockSize) {
			carry := 1
			for i := len(block) - 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return out[:size]
}

// fillBlocks repeats b up to a whole number of SHA-1 blocks.
func fillBlocks(b []byte) []byte {
	filled := make([]byte, (len(b)+sha1.BlockSize-1)/sha1.BlockSize*sha1.BlockSize)
	for i := range filled {
		filled[i] = b[i%len(b)]
	}
	return filled
}

// javaChars is a password in big-endian UTF-16.
func javaChars(password string) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune(password)) {
		encoded = binary.BigEndian.AppendUint16(encoded, unit)
	}
	return encoded
}
