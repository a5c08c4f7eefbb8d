package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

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

// parseSince reads an age, a local date or an RFC 3339 time.
func parseSince(text string) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if since, err := time.ParseInLocation(layout, text, time.Local); err == nil && since.After(time.Now()) {
			return since, errors.New("that is in the future")
		} else if err == nil {
			return since, nil
		}
	}
	age, err := parseAge(text)
	if err != nil {
		err = fmt.Errorf("%w, or a date such as 2025-06-30", err)
	}
	return time.Now().Add(-age), err
}

// parseAge reads Go's durations, and days and weeks.
func parseAge(text string) (time.Duration, error) {
	for suffix, hours := range map[string]float64{"d": 24, "w": 7 * 24} {
		if number, found := strings.CutSuffix(text, suffix); found {
			if count, err := strconv.ParseFloat(number, 64); err == nil {
				text = strconv.FormatFloat(count*hours, 'f', -1, 64) + "h"
			}
		}
	}
	age, err := time.ParseDuration(text)
	if err != nil || age < 0 {
		return 0, errors.New("give a time such as 90m, 12h, 30d or 8w")
	}
	return age, nil
}
