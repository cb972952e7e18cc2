package store

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/manifest"
	"example.com/tidemark/broker/internal/wal"
)

// formatVersion covers every file in the directory. Raise it with any change that an older release
// would misread, and keep a fixture of each version.
const formatVersion = 2

const (
	formatFile = "FORMAT"
	formatLine = "Tidemark broker data, format %d\n"
	lockFile   = "LOCK"
	logsDir    = "logs"
)

// readFormat returns the directory's format, or 0 if it is not set up. It refuses, without writing
// to it, a directory that is another program's or a newer release's.
func readFormat(dir disk.FS) (version int, err error) {
	data, err := disk.ReadFile(dir, formatFile)
	if disk.IsMissing(err) {
		return 0, checkUnused(dir)
	}
	if err != nil {
		return 0, err
	}
	if _, err := fmt.Sscanf(string(data), formatLine, &version); err != nil || version < 1 {
		return 0, disk.Damage(dir, formatFile, 0, "it does not name a format")
	}
	if version > formatVersion {
		return 0, fmt.Errorf("data directory %s has format %d, and this release reads up to format %d: run a newer Tidemark",
			dir.Path("."), version, formatVersion)
	}
	return version, nil
}

func writeFormat(dir disk.FS) error {
	return disk.Replace(dir, formatFile, fmt.Appendf(nil, formatLine, formatVersion))
}

// prepare brings a locked directory to the present format.
func (s *Store) prepare() error {
	version, err := readFormat(s.Dir)
	if err != nil {
		return err
	}
	if version == 0 {
		return setUp(s.Dir)
	}
	// A killed broker may have renamed a file without syncing that. It must not be undone once it is acted on.
	if err := s.Dir.SyncDir("."); err != nil || version == formatVersion {
		return err
	}
	if err := migrateFormat1(s.Dir); err != nil {
		return err
	}
	s.Logger.Info("Upgraded the data directory, which earlier releases can no longer open", "from_format", version, "to_format", formatVersion)
	return nil
}

// checkUnused allows only what an interrupted setUp, or the system, leaves in a directory.
func checkUnused(dir disk.FS) error {
	entries, err := dir.List(".")
	if err != nil {
		return err
	}
	harmless := append([]string{formatFile, lockFile, catalogFile, checkpointFile, reserveFile, logsDir, wal.Dir, "lost+found"}, manifest.FileNames[:]...)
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
	for _, name := range []string{wal.Dir, logsDir} {
		if err := dir.Mkdir(name); err != nil {
			return err
		}
	}
	id := newID()
	if err := manifest.Create(dir, changeOf(clusterDocument{ClusterID: base64.RawURLEncoding.EncodeToString(id[:])})); err != nil {
		return err
	}
	return writeFormat(dir)
}

// newID returns a random id. As in Kafka, its text never starts with a dash, which tools would take for a flag.
func newID() (id [16]byte) {
	for id == [16]byte{} || base64.RawURLEncoding.EncodeToString(id[:])[0] == '-' {
		rand.Read(id[:])
	}
	return id
}
