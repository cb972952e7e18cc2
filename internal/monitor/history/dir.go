package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/tidemark/internal/durable"
)

// Dir holds a history for each cluster id, so that one cluster's offsets are
// never judged by another's past.
type Dir struct {
	Path string
	// Address is where the cluster is looked for.
	Address string
	// Size limits each file.
	Size int64
}

// Open opens a cluster's history, and notes that the address led to it.
func (d Dir) Open(clusterID string) (*Store, error) {
	s, err := open(d.historyPath(clusterID), clusterID, d.Size)
	if err != nil {
		return nil, err
	}
	if err := durable.Replace(d.FileFor("cluster"), []byte(clusterID)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// OpenLast creates the directory, and opens the history of the cluster that was
// last found at the address. It returns nil if there was none.
func (d Dir) OpenLast() (*Store, error) {
	if err := durable.MkdirAll(d.Path); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w", err)
	}
	id, err := os.ReadFile(d.FileFor("cluster"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return open(d.historyPath(string(id)), string(id), d.Size)
}

// FileFor names a file that belongs to the address, whichever cluster is there.
func (d Dir) FileFor(purpose string) string {
	return filepath.Join(d.Path, fmt.Sprintf("address-%x.%s", idOf(d.Address), purpose))
}

func (d Dir) historyPath(clusterID string) string {
	return filepath.Join(d.Path, fmt.Sprintf("history-%x.db", idOf(clusterID)))
}
