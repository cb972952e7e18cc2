package disk

// Reclaiming returns dir with a second try for whatever finds no file handle left. Before that it
// calls reclaim, which should close the files that are open only as a cache.
func Reclaiming(dir FS, reclaim func()) FS { return reclaiming{dir, reclaim} }

type reclaiming struct {
	FS
	reclaim func()
}

func (d reclaiming) try(do func() error) error {
	if err := do(); !IsOutOfFiles(err) {
		return err
	}
	d.reclaim()
	return do()
}

func tryFor[T any](d reclaiming, do func(name string) (T, error), name string) (result T, err error) {
	err = d.try(func() (err error) {
		result, err = do(name)
		return err
	})
	return result, err
}

func (d reclaiming) Create(name string) (File, error) { return tryFor(d, d.FS.Create, name) }
func (d reclaiming) Open(name string) (File, error)   { return tryFor(d, d.FS.Open, name) }
func (d reclaiming) List(dir string) ([]Entry, error) { return tryFor(d, d.FS.List, dir) }

func (d reclaiming) Remove(name string) error {
	return d.try(func() error { return d.FS.Remove(name) })
}

func (d reclaiming) SyncDir(dir string) error {
	return d.try(func() error { return d.FS.SyncDir(dir) })
}
