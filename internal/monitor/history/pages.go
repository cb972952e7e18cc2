package history

import (
	"encoding/binary"
	"fmt"
	"os"

	bolt "go.etcd.io/bbolt"
)

// The layout of a branch page in bbolt's format 2: a header, and then elements that each end in a child's id.
const pageHeaderSize, branchElementSize = 16, 16

// verifyPages finds the two kinds of damage on which bbolt does not fail, but runs until memory
// ends: a page that claims to go on past the file's end, and a branch that leads back to itself.
func verifyPages(tx *bolt.Tx) error {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer file.Close()
	size := tx.DB().Info().PageSize
	pages, parents := int(tx.Size()/int64(size)), map[uint64]uint64{}
	for id := 2; id < pages; id++ {
		page, err := tx.Page(id)
		switch {
		case err != nil:
			return err
		case page.Type == "free":
			continue
		case page.OverflowCount < 0 || id+page.OverflowCount >= pages:
			return fmt.Errorf("page %d runs past the end", id)
		case page.Type == "branch":
			elements := make([]byte, page.Count*branchElementSize)
			if _, err := file.ReadAt(elements, int64(id)*int64(size)+pageHeaderSize); err != nil {
				return fmt.Errorf("page %d: %w", id, err)
			}
			for end := branchElementSize; end <= len(elements); end += branchElementSize {
				if child := binary.NativeEndian.Uint64(elements[end-8:]); !addChild(parents, uint64(id), child) {
					return fmt.Errorf("page %d is reached twice", child)
				}
			}
		}
		id += page.OverflowCount
	}
	return nil
}

// addChild reports whether the pages still form trees.
func addChild(parents map[uint64]uint64, parent, child uint64) bool {
	if _, taken := parents[child]; taken {
		return false
	}
	for above, more := parent, true; more; above, more = parents[above] {
		if above == child {
			return false
		}
	}
	parents[child] = parent
	return true
}
