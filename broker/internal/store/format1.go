package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/manifest"
)

// Format 1 had these files in place of the manifest. Its segments and its WAL are those of format 2.
const (
	catalogFile    = "catalog"
	checkpointFile = "checkpoint"
	reserveFile    = "reserve"
)

// migrateFormat1 copies the catalog and the checkpoint into a manifest. Until the format file is
// replaced, the directory is still a whole one of format 1, and a crash only repeats the work.
func migrateFormat1(dir disk.FS) error {
	var catalog struct {
		clusterDocument
		Topics []topicDocument `json:"topics"`
	}
	var checkpoint struct {
		Journal    int64               `json:"journal"`
		Partitions []partitionDocument `json:"partitions"`
	}
	if err := readFormat1(dir, catalogFile, &catalog); err != nil {
		return err
	}
	if err := readFormat1(dir, checkpointFile, &checkpoint); err != nil {
		return err
	}
	entries, exists := changeOf(catalog.clusterDocument), map[hexID]bool{}
	put(entries, walDocument{checkpoint.Journal})
	for _, t := range catalog.Topics {
		exists[t.ID] = true
		put(entries, t)
	}
	for _, p := range checkpoint.Partitions {
		if exists[p.Topic] { // or it was deleted after the checkpoint
			put(entries, p)
		}
	}
	// The reserve holds only zeros, and more of them than the manifest needs, so a full disk migrates too.
	err := dir.Remove(reserveFile)
	if err == nil {
		err = manifest.Create(dir, entries)
	}
	if err == nil {
		err = writeFormat(dir)
	}
	if err != nil {
		return fmt.Errorf("data directory %s cannot be upgraded from format 1, and has lost nothing: %w", dir.Path("."), err)
	}
	return nil
}

// removeFormat1 deletes what a migration has made needless.
func removeFormat1(dir disk.FS) error {
	for _, name := range []string{catalogFile, checkpointFile, reserveFile, catalogFile + disk.DraftSuffix, checkpointFile + disk.DraftSuffix} {
		if err := dir.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

// readFormat1 reads a line of JSON that is followed by a line with its checksum.
func readFormat1(dir disk.FS, name string, content any) error {
	data, err := disk.ReadFile(dir, name)
	if disk.IsMissing(err) {
		return disk.Damage(dir, name, 0, "the file is missing")
	}
	if err != nil {
		return err
	}
	line, _, _ := bytes.Cut(data, []byte("\n"))
	if string(data[len(line):]) != fmt.Sprintf("\ncrc32 %08x\n", crc32.ChecksumIEEE(line)) {
		return disk.Damage(dir, name, 0, "the file does not match its checksum")
	}
	if err := json.Unmarshal(line, content); err != nil {
		return disk.Damage(dir, name, 0, "%v", err)
	}
	return nil
}
