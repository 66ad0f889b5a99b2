package rowcopy

import (
	"fmt"
	"math"
	"strings"

	"github.com/pgratchet/pgratchet/origin"
)

const (
	// endless ends the last range, which takes in whatever the table grows by.
	endless = math.MaxUint32
	// Tables under splitBlocks are copied whole. Others go in about rangesPerTable ranges,
	// so that little is lost in a crash, each of a size between these bounds.
	splitBlocks    = 1024
	rangesPerTable = 64
	minRangeBlocks = 256
	maxRangeBlocks = 32768
)

// LargeBytes is the estimated size from which a table is worth looking at before it is copied.
const LargeBytes = splitBlocks * origin.BlockSize

// Whole is all of a table.
var Whole = origin.Range{First: 0, End: endless}

// Remaining divides the blocks that are not in copied, which is sorted, into ranges.
func Remaining(copied []origin.Range, blocks int64) []origin.Range {
	size := min(max(blocks/rangesPerTable, minRangeBlocks), maxRangeBlocks)
	if blocks < splitBlocks {
		size = endless
	}
	var (
		ranges []origin.Range
		next   int64
	)
	for _, done := range append(copied[:len(copied):len(copied)], origin.Range{First: endless, End: endless}) {
		for next < done.First {
			end := min(next+size, done.First)
			if end >= blocks {
				end = done.First
			}
			ranges, next = append(ranges, origin.Range{First: next, End: end}), end
		}
		next = done.End
	}
	return ranges
}

// Halve cuts in two each range that has an end and is longer than the shortest.
func Halve(ranges []origin.Range) (halves []origin.Range) {
	for _, blocks := range ranges {
		if blocks.End == endless || blocks.End-blocks.First < 2*minRangeBlocks {
			halves = append(halves, blocks)
			continue
		}
		middle := (blocks.First + blocks.End) / 2
		halves = append(halves, origin.Range{First: blocks.First, End: middle}, origin.Range{First: middle, End: blocks.End})
	}
	return halves
}

// Within returns the SQL condition that a row lies in one of the sorted ranges, or "" if any does.
func Within(ranges ...origin.Range) string {
	var terms []string
	for i := 0; i < len(ranges); i++ {
		merged := ranges[i]
		for ; i+1 < len(ranges) && ranges[i+1].First == merged.End; i++ {
			merged.End = ranges[i+1].End
		}
		if merged == Whole {
			return ""
		}
		terms = append(terms, fmt.Sprintf("(ctid >= '(%d,0)' AND ctid < '(%d,0)')", merged.First, merged.End))
	}
	return strings.Join(terms, " OR ")
}
