package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

// parseSize returns 0 and false for what is no size.
func parseSize(text string) (int64, bool) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return 0, false
	}
	return int64(size), true
}

func byteCount(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// parseInto returns the function by which a flag sets a value.
func parseInto[T any](value *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*value, err = parse(text)
		return err
	}
}

// parseSizeLimit refuses what could be read as a far smaller size than was meant, which would empty a cache.
func parseSizeLimit(text string) (*int64, error) {
	size, ok := parseSize(text)
	hasUnit := strings.ContainsFunc(text, unicode.IsLetter)
	if !ok || !hasUnit && text != "0" {
		return nil, errors.New("give a size with its unit, such as 500GB or 2TiB")
	}
	if _, afterComma, found := strings.Cut(text, ","); found && !startsWithThreeDigits(afterComma) {
		return nil, errors.New("a comma only groups thousands; write a fraction as in 1.5TB")
	}
	return &size, nil
}

func startsWithThreeDigits(text string) bool {
	return len(text)-len(strings.TrimLeft(text, "0123456789")) == 3
}

var errMinutesOrMonths = errors.New("that is ambiguous; write minutes as in 6min, and months as days, as in 180d")

// parseSince reads an age, a local date or an RFC 3339 time.
func parseSince(text string) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		since, err := time.ParseInLocation(layout, text, time.Local)
		if err != nil {
			continue
		}
		if since.After(time.Now()) {
			return since, errors.New("that is in the future")
		}
		return since, nil
	}
	// Someone who means months, as in 6m or 6ms, would lose nearly all entries.
	if unit := strings.TrimLeft(text, "+0123456789."); unit == "m" || unit == "ms" {
		return time.Time{}, errMinutesOrMonths
	}
	age, err := parseAge(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%w, or a date such as 2025-06-30", err)
	}
	return time.Now().Add(-age), nil
}

// parseAge reads Go's durations, and days, weeks and minutes as "min".
func parseAge(text string) (time.Duration, error) {
	for suffix, hours := range map[string]float64{"d": 24, "w": 7 * 24} {
		if number, found := strings.CutSuffix(text, suffix); found {
			if count, err := strconv.ParseFloat(number, 64); err == nil {
				text = strconv.FormatFloat(count*hours, 'f', -1, 64) + "h"
			}
		}
	}
	age, err := time.ParseDuration(strings.Replace(text, "min", "m", 1))
	if err != nil || age < 0 {
		return 0, errors.New("give a time such as 90min, 12h, 30d or 8w")
	}
	return age, nil
}
