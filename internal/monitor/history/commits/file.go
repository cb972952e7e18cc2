package commits

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"example.com/tidemark/internal/files"
)

const formatVersion = 1

// header is the first block of every file, in JSON.
type header struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	// First and Last number the segments that went into this one, and Tier says how thin it is.
	First int64 `json:"first,omitempty"`
	Last  int64 `json:"last,omitempty"`
	Tier  int   `json:"tier,omitempty"`
}

// file is a segment, whose first frame is a snapshot and the rest deltas; or the kept
// positions, where each frame is a snapshot of one group.
type file struct {
	header
	path        string
	size        int64
	from, until int64 // the times of its first and last frame; zero if it has none
	damage      error // what ends it early
}

func (f *file) start() []byte {
	content, _ := json.Marshal(f.header) // it has only numbers and a string
	return appendBlock(nil, content)
}

// write replaces the file in one step.
func (f *file) write(frames []frame) error {
	data := f.start()
	for _, fr := range frames {
		data = fr.appendTo(data)
	}
	if err := files.Replace(f.path, data); err != nil {
		return err
	}
	f.size, f.damage = int64(len(data)), nil
	f.span(frames)
	return nil
}

func (f *file) span(frames []frame) {
	if f.from, f.until = 0, 0; len(frames) > 0 {
		f.from, f.until = frames[0].at, frames[len(frames)-1].at
	}
}

// extend writes at the last sound byte, over whatever a failed write or a kill left there.
func (f *file) extend(frames ...frame) error {
	var data []byte
	for _, fr := range frames {
		data = fr.appendTo(data)
	}
	out, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err = out.Truncate(f.size); err == nil {
		_, err = out.WriteAt(data, f.size)
	}
	if err := errors.Join(err, out.Sync(), out.Close()); err != nil {
		return err
	}
	f.size, f.until = f.size+int64(len(data)), frames[len(frames)-1].at
	return nil
}

// contents is what could be read of a file.
type contents struct {
	header header
	frames []frame
	size   int64 // without a torn end
	damage error
}

func readFile(path string) (c contents, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	c.size = int64(len(data))
	first, rest, damage := cutBlock(data)
	if c.damage = damage; damage == nil {
		c.damage = json.Unmarshal(first, &c.header)
	}
	switch {
	case c.damage != nil:
		return c, nil //nolint:nilerr // Damage is part of the contents.
	case c.header.Version != formatVersion:
		return c, fmt.Errorf("%s: its format is version %d, and this Tidemark reads version %d; upgrade Tidemark", path, c.header.Version, formatVersion)
	}
	var sound int
	if c.frames, sound, c.damage = parseFrames(rest); errors.Is(c.damage, errTorn) {
		c.size, c.damage = int64(len(data)-len(rest)+sound), nil
	}
	return c, nil
}

func (s *Store) segmentPath(number int64) string {
	return filepath.Join(s.dir, fmt.Sprintf(segmentName, number))
}
