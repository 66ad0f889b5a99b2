package apply

import "iter"

// runs divides items into the longest runs of one kind.
func runs[Item any, Kind comparable](items []Item, kindOf func(Item) Kind) iter.Seq[[]Item] {
	return func(yield func([]Item) bool) {
		for len(items) > 0 {
			kind, count := kindOf(items[0]), 1
			for count < len(items) && kindOf(items[count]) == kind {
				count++
			}
			if !yield(items[:count]) {
				return
			}
			items = items[count:]
		}
	}
}
