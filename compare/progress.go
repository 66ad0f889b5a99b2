package compare

import (
	"sync"

	"github.com/pgratchet/pgratchet/internal/catalog"
)

// trackProgress returns a function that adds to the bytes of the tables that have been read.
func (c *comparison) trackProgress(tables []*catalog.SentTable) func(bytes int64) {
	if c.Progress == nil {
		return nil
	}
	var (
		mutex       sync.Mutex
		done, total int64
	)
	for _, table := range tables {
		total += table.Bytes
	}
	c.Progress(0, total)
	return func(bytes int64) {
		mutex.Lock()
		defer mutex.Unlock()
		done += bytes
		c.Progress(done, total)
	}
}
