package wal

import "example.com/tidemark/broker/internal/disk"

// A sync over blocks that the file already has takes under half the time of one that adds blocks.
// So zeros are written ahead of the frames, in steps that grow with the file. For large frames that
// would cost more than it saves.
const (
	leastZeros, mostZeros = 8 << 10, 1 << 20
	largeFrame            = 128 << 10
)

var zeros [mostZeros]byte

// file is the generation that is being written.
type file struct {
	disk.File
	generation   int64
	size, synced int64 // of the frames
	zeroedTo     int64
}

func (f *file) write(frame []byte) error {
	sealFrame(frame, f.generation, f.size, f.synced)
	if _, err := f.WriteAt(frame, f.size); err != nil {
		return err
	}
	f.size += int64(len(frame))
	return nil
}

func (f *file) sync() error {
	if f.size > f.zeroedTo && f.size-f.synced < largeFrame {
		f.zeroAhead()
	}
	if err := f.Sync(); err != nil {
		return err
	}
	f.synced = f.size
	// An empty frame records that sync, so that damage to the last group is not taken for a torn
	// write. It needs no sync of its own, and if it fails the next frame says the same.
	_ = f.write(make([]byte, frameHeaderSize))
	return nil
}

func (f *file) zeroAhead() {
	step := min(max(f.size, leastZeros), mostZeros)
	f.zeroedTo = f.size + step
	if _, err := f.WriteAt(zeros[:step], f.size); err != nil {
		_ = f.Truncate(f.size) // on a nearly full disk, leave the space for data
	}
}

func (f *file) close() {
	if f.File != nil {
		f.Close()
	}
}
