package load

import "time"

// Retry repeats an attempt until it succeeds. Each pause is a hundredth of the time so far, which
// keeps a quick start's time exact and takes little CPU from a slow one.
func Retry(attempt func() error) error { return RetrySince(time.Now(), attempt) }

// RetrySince is Retry for one step of something that started earlier.
func RetrySince(started time.Time, attempt func() error) error {
	for ; ; time.Sleep(max(time.Since(started)/100, 200*time.Microsecond)) {
		if err := attempt(); err == nil || time.Since(started) > patience {
			return err
		}
	}
}
