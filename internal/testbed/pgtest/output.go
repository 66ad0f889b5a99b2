package pgtest

import (
	"strings"
	"sync"
)

// Output collects what is written to it, and can be read meanwhile.
type Output struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (o *Output) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.Write(data)
}

func (o *Output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.String()
}

// Reset forgets what has been written.
func (o *Output) Reset() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.text.Reset()
}
