package subscriber

import "github.com/pgratchet/pgratchet/internal/stream"

// BulkNever, as [Config].BulkAbove, has every backlog streamed. It equals math.MaxInt64.
const BulkNever = stream.Never
