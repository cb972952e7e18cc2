package history

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"
)

// bbolt checks only its two meta pages, so values carry their own checksums. Those that
// were written without one are taken as they are.

var errChecksum = errors.New("a checksum does not match")

func damaged(path string, cause any) error {
	return fmt.Errorf("%s is damaged (%v); move it away to start a new history", path, cause)
}

// guard turns the panics and faults with which bbolt meets a bad page into an error.
func guard(path string, work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, cause)
		}
	}()
	return work()
}

func (s *Store) view(read func(*bolt.Tx) error) error {
	return guard(s.path, func() error { return s.db.View(read) })
}

func (s *Store) update(write func(*bolt.Tx) error) error {
	return guard(s.path, func() error { return s.db.Update(write) })
}

// sealPrefix opens a JSON object whose first field is the CRC-32 of the rest.
const sealPrefix, sealLength = `{"crc":"`, len(`{"crc":"01234567",`)

func sealJSON(object any) ([]byte, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return append(fmt.Appendf(make([]byte, 0, sealLength+len(data)), `%s%08x",`, sealPrefix, crc32.ChecksumIEEE(data[1:])), data[1:]...), nil
}

func unsealJSON(value []byte, into any) error {
	if bytes.HasPrefix(value, []byte(sealPrefix)) && len(value) > sealLength &&
		string(value[len(sealPrefix):][:8]) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(value[sealLength:])) {
		return errChecksum
	}
	return json.Unmarshal(value, into)
}

// sealed appends a CRC-32 of the frame and its key, which is too short to pass for a record.
func (f frame) sealed(key []byte) frame {
	return binary.BigEndian.AppendUint32(f, crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, f))
}

func (f frame) check(key []byte) error {
	switch n := f.len() * recordSize; {
	case len(key) == 8 && len(f) == n:
	case len(key) != 8 || len(f) != n+crc32.Size || binary.BigEndian.Uint32(f[n:]) != crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, f[:n]):
		return errChecksum
	}
	return nil
}

// verify meets any damage now, and not in the middle of the night. The values come first,
// as bbolt's own check runs on another goroutine, where a fault could not be caught.
func verify(tx *bolt.Tx) error {
	checks := map[string]func(key, value []byte) error{
		string(statesBucket): func(_, value []byte) error { _, err := decodeState(value); return err },
		string(eventsBucket): func(key, value []byte) error { _, err := decodeEvent(key, value); return err },
	}
	for _, t := range tiers {
		checks[t.name] = func(key, value []byte) error { return frame(value).check(key) }
	}
	for name, check := range checks {
		b := tx.Bucket([]byte(name))
		if b == nil {
			return fmt.Errorf("it has no %s", name)
		}
		var last []byte
		err := b.ForEach(func(key, value []byte) error {
			// A search reads the branch pages' keys, which a scan does not.
			if bytes.Compare(last, key) >= 0 || len(b.Get(key)) != len(value) {
				return errors.New("its keys are out of order")
			}
			last = key
			return check(key, value)
		})
		if err != nil {
			return err
		}
	}
	var first error
	for err := range tx.Check() {
		if first == nil {
			first = err
		}
	}
	return first
}
