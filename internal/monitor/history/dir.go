package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"example.com/tidemark/internal/files"
)

// Dir holds a history for each cluster id, so that one cluster's offsets are
// never judged by another's past.
type Dir struct {
	Path string
	// Address is where the cluster is looked for.
	Address string
	// Size limits each history.
	Size int64
	// Claims is shared by the Dirs of one process, if it has several.
	Claims *Claims
}

// Claims keep apart clusters that have the same id, as those made from one template do.
type Claims struct{ addresses sync.Map } // by cluster id

// Open opens a cluster's history, and notes that the address led to it.
func (d Dir) Open(clusterID string) (*Store, error) {
	s, err := open(d.historyPath(clusterID), clusterID, d.Size)
	if err != nil {
		return nil, err
	}
	if err := files.Replace(d.FileFor("cluster"), []byte(clusterID)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// OpenLast creates the directory, and opens the history of the cluster that was
// last found at the address. It returns nil if there was none.
func (d Dir) OpenLast() (*Store, error) {
	if err := files.MkdirAll(d.Path); err != nil {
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

// historyPath gives the id's file to the first address that asks. Any other gets a file of its own, and keeps to it.
func (d Dir) historyPath(clusterID string) string {
	name := fmt.Sprintf("history-%x.db", idOf(clusterID))
	if _, err := os.Stat(d.FileFor(name)); err == nil {
		return d.FileFor(name)
	}
	if d.Claims != nil {
		if first, _ := d.Claims.addresses.LoadOrStore(clusterID, d.Address); first != d.Address {
			return d.FileFor(name)
		}
	}
	return filepath.Join(d.Path, name)
}
