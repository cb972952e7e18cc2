package store

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/wal"
)

// formatVersion covers every file in the directory. Raise it with any change that an older release
// would misread, and keep a fixture of each version.
const formatVersion = 1

const (
	formatFile     = "FORMAT"
	formatLine     = "Tidemark broker data, format %d\n"
	lockFile       = "LOCK"
	catalogFile    = "catalog"
	checkpointFile = "checkpoint"
	logsDir        = "logs"
)

// checkOwnership refuses, without writing to it, a directory that is another program's or a newer release's.
func checkOwnership(dir disk.FS) error {
	data, err := disk.ReadFile(dir, formatFile)
	if disk.IsMissing(err) {
		return checkUnused(dir)
	}
	if err != nil {
		return err
	}
	var version int
	if _, err := fmt.Sscanf(string(data), formatLine, &version); err != nil || version < 1 {
		return disk.Damage(dir, formatFile, 0, "it does not name a format")
	}
	if version > formatVersion {
		return fmt.Errorf("data directory %s has format %d, and this release reads up to format %d: run a newer Tidemark",
			dir.Path("."), version, formatVersion)
	}
	return nil
}

// checkUnused allows only what an interrupted setUp, or the system, leaves in a directory.
func checkUnused(dir disk.FS) error {
	entries, err := dir.List(".")
	if err != nil {
		return err
	}
	harmless := []string{formatFile, lockFile, catalogFile, checkpointFile, reserveFile, logsDir, wal.Dir, "lost+found"}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name, ".") && !slices.Contains(harmless, strings.TrimSuffix(entry.Name, disk.DraftSuffix)) {
			return fmt.Errorf("%s is not a Tidemark data directory, and holds %q: choose an empty directory", dir.Path("."), entry.Name)
		}
	}
	logs, err := dir.List(logsDir)
	if len(logs) > 0 {
		return fmt.Errorf("%s holds logs but no %s file: restore that file, or choose an empty directory", dir.Path("."), formatFile)
	}
	if disk.IsMissing(err) {
		return nil
	}
	return err
}

// setUp makes a new directory ready. The format file comes last, and marks the rest as complete.
func setUp(dir disk.FS) error {
	if _, err := disk.ReadFile(dir, formatFile); !disk.IsMissing(err) {
		return err
	}
	if err := dir.Mkdir(wal.Dir); err != nil {
		return err
	}
	id := newID()
	if _, err := saveDocument(dir, catalogFile, catalogDocument{ClusterID: base64.RawURLEncoding.EncodeToString(id[:])}); err != nil {
		return err
	}
	if _, err := saveDocument(dir, checkpointFile, checkpointDocument{}); err != nil {
		return err
	}
	return disk.Replace(dir, formatFile, fmt.Appendf(nil, formatLine, formatVersion))
}

// newID returns a random id. As in Kafka, its text never starts with a dash, which tools would take for a flag.
func newID() (id [16]byte) {
	for id == [16]byte{} || base64.RawURLEncoding.EncodeToString(id[:])[0] == '-' {
		rand.Read(id[:])
	}
	return id
}

// A document is a line of JSON, then a line with its checksum.
func encodeDocument(content any) ([]byte, error) {
	data, err := json.Marshal(content)
	return append(data, checksumLine(data)...), err
}

func checksumLine(data []byte) []byte {
	return fmt.Appendf(nil, "\ncrc32 %08x\n", crc32.ChecksumIEEE(data))
}

func saveDocument(dir disk.FS, name string, content any) (size int, err error) {
	data, err := encodeDocument(content)
	if err != nil {
		return 0, err
	}
	return len(data), disk.Replace(dir, name, data)
}

func loadDocument(dir disk.FS, name string, content any) (size int, err error) {
	data, err := disk.ReadFile(dir, name)
	if disk.IsMissing(err) {
		return 0, disk.Damage(dir, name, 0, "the file is missing")
	}
	if err != nil {
		return 0, err
	}
	line, _, _ := bytes.Cut(data, []byte("\n"))
	if !bytes.Equal(data[len(line):], checksumLine(line)) {
		return 0, disk.Damage(dir, name, 0, "the file does not match its checksum")
	}
	if err := json.Unmarshal(line, content); err != nil {
		return 0, disk.Damage(dir, name, 0, "%v", err)
	}
	return len(data), nil
}
