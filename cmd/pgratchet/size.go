package main

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/pgratchet/pgratchet/subscriber"
)

// size is a number of bytes, written with PostgreSQL's units.
type size int64

var sizeText = regexp.MustCompile(`(?i)^\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*$`)

func (s *size) Type() string   { return "size" }
func (s *size) String() string { return formatBytes(int64(*s)) }

func (s *size) Set(text string) error {
	match := sizeText.FindStringSubmatch(text)
	if match == nil {
		return errors.New("write a size such as 512MB or 2GB")
	}
	bytes, err := strconv.ParseFloat(match[1], 64)
	if match[2] != "" {
		bytes *= math.Pow(1024, float64(1+strings.Index("kmgt", strings.ToLower(match[2]))))
	}
	if err != nil || bytes >= 1<<50 {
		return errors.New("the size must be under 1024TB")
	}
	*s = size(bytes)
	return nil
}

// threshold is a size above zero, or never.
type threshold int64

func (t *threshold) Type() string   { return "size" }
func (t *threshold) String() string { return (*size)(t).String() }

func (t *threshold) Set(text string) error {
	if strings.EqualFold(strings.TrimSpace(text), "never") {
		*t = subscriber.BulkNever
		return nil
	}
	err := (*size)(t).Set(text)
	if err != nil || *t == 0 {
		return errors.New("write a size above zero such as 32MB, or never")
	}
	return nil
}
