package parallel

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestAttemptKeepsOrderAndGoesOn(t *testing.T) {
	numbers, errs := Attempt(2, []string{"1", "x", "3"}, strconv.Atoi)
	if !slices.Equal(numbers, []int{1, 0, 3}) || errs[0] != nil || errs[1] == nil || errs[2] != nil {
		t.Errorf("got %v, %v", numbers, errs)
	}
}

func TestForEachReturnsTheErrorThatCancelledTheRest(t *testing.T) {
	cause := errors.New("the cause")
	err := ForEach(t.Context(), 2, []error{nil, cause}, func(ctx context.Context, fault error) error {
		if fault != nil {
			return fault
		}
		return Sleep(ctx, time.Hour)
	})
	if !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
