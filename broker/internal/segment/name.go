package segment

import (
	"fmt"
	"regexp"
	"strconv"
)

const (
	logSuffix   = ".log"
	indexSuffix = ".index"
)

// ID names a segment within its topic's directory.
type ID struct {
	Partition int32 `json:"-"`
	// Base is the first offset that the segment covers.
	Base int64 `json:"base"`
	// Generation is 0 for a segment that was appended to, and higher each time compaction rewrites it.
	Generation int64 `json:"generation,omitempty"`
}

// FileName returns the name of the segment's log file.
func (id ID) FileName() string {
	if id.Generation > 0 {
		return fmt.Sprintf("%d-%020d.%d%s", id.Partition, id.Base, id.Generation, logSuffix)
	}
	return fmt.Sprintf("%d-%020d%s", id.Partition, id.Base, logSuffix)
}

var fileNamePattern = regexp.MustCompile(`^(0|[1-9]\d{0,8})-(0[0-8]\d{18})(?:\.([1-9]\d{0,17}))?(\.log|\.index)$`)

// ParseFileName returns the segment that a log or index file belongs to.
func ParseFileName(name string) (id ID, isLog, ok bool) {
	match := fileNamePattern.FindStringSubmatch(name)
	if match == nil {
		return ID{}, false, false
	}
	number := func(digits string) int64 {
		n, _ := strconv.ParseInt("0"+digits, 10, 64) // the pattern keeps it in range
		return n
	}
	return ID{int32(number(match[1])), number(match[2]), number(match[3])}, match[4] == logSuffix, true
}
