package catalog

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	maxSeconds      = 10_000_000 // below any Unix time
	videoExtensions = `(?i)\.(mp4|m4v|mkv|webm|avi|mov|mpe?g|m?2?ts|flv|wmv|ogv|3gp|mxf|gif|y4m|h?26[45]|hevc)`
)

var (
	videoName    = regexp.MustCompile(videoExtensions + `$`)
	videoAndMore = regexp.MustCompile(videoExtensions + `[\s,;|]`)
	elsewhere    = regexp.MustCompile(`^([A-Za-z]:[/\\]|\\\\|[A-Za-z]+://)`)
	formulaError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])$`)
	fractional   = regexp.MustCompile(`^\d+[.,:][\d.,:]+$`)
	thousands    = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
	clockTime    = regexp.MustCompile(`^(?:(\d+):([0-5]?\d)|(\d+)):([0-5]\d(?:\.\d+)?)$`)
)

func isVideo(cell string) bool { return videoName.MatchString(filepath.Ext(cell)) }

func hasExtension(cell string) bool {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyz"
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(cell), "."))
	isWord := strings.Trim(extension, digits) != "" && strings.Trim(extension, digits+letters) == ""
	return isWord && len(extension) <= 5 || isVideo(cell)
}

// isPath tells a file's name from a title, a total or a heading without asking the disk.
func isPath(cell string) bool {
	return hasExtension(cell) || strings.HasPrefix(cell, "./") || strings.HasPrefix(cell, "/") ||
		strings.ContainsAny(cell, `/\`) && !strings.Contains(cell, " ") && strings.ContainsFunc(cell, unicode.IsLetter)
}

func checkPath(cell string) error {
	switch {
	case cell == "":
		return errors.New("is empty; fill it in, or remove the row")
	case len(cell) > maxPathBytes:
		return fmt.Errorf("is longer than %d bytes; write one file's path", maxPathBytes)
	case !hasExtension(cell) && videoAndMore.MatchString(cell):
		return errors.New("holds several columns; separate them with commas, not spaces, and the same way in every row")
	case strings.ContainsFunc(cell, unicode.IsControl):
		return errors.New("holds a line break or another control character; remove it")
	case elsewhere.MatchString(cell):
		return errors.New("is a URL or on a Windows drive; write a local path, relative to the manifest")
	case !isPath(cell):
		return errors.New("does not look like a file; remove a total or a note, put the header path,label,start,end " +
			"below a title, or write ./ before a name that has no extension")
	}
	return nil
}

func checkClass(cell string, l *layout) error {
	_, whole := wholeNumber(cell)
	guessed := l.header.line == 0
	switch {
	case len(cell) > maxClassBytes:
		return fmt.Errorf("is longer than %d bytes; shorten it", maxClassBytes)
	case strings.ContainsFunc(cell, unicode.IsControl):
		return errors.New("holds a line break or another control character; remove it")
	case formulaError.MatchString(cell):
		return errors.New("is the error of a formula; write the class")
	case isVideo(cell):
		return errors.New("looks like a file; quote a path that holds the separator, or name the columns in a header")
	case guessed && !whole && fractional.MatchString(cell):
		return errors.New("looks like a time; name the columns in a header, such as path,start,end")
	}
	return nil
}

// parseTime reads seconds, m:ss or h:mm:ss. An empty cell is 0.
func parseTime(cell string, separator rune) (time.Duration, error) {
	if cell == "" {
		return 0, nil
	}
	if separator != ';' && thousands.MatchString(cell) {
		return 0, errors.New("has a comma that may mark decimals or thousands; write a decimal point, or no mark")
	}
	text := strings.Replace(cell, ",", ".", 1)
	seconds, err := strconv.ParseFloat(text, 64)
	if clock := clockTime.FindStringSubmatch(text); clock != nil {
		seconds, err = 0, nil
		for i, unit := range []float64{3600, 60, 60, 1} {
			count, _ := strconv.ParseFloat("0"+clock[i+1], 64) // too many digits give +Inf
			seconds += count * unit
		}
	}
	switch {
	case seconds < 0:
		return 0, errors.New("is negative; count seconds from the start of the video, or leave it empty")
	case seconds > maxSeconds:
		return 0, fmt.Errorf("is more than %d seconds; count from the start of the video, or leave it empty", maxSeconds)
	case err != nil || math.IsNaN(seconds):
		return 0, errors.New("is not a time; write seconds such as 90.5, or 1:30.5, or leave it empty")
	}
	return time.Duration(math.Round(seconds * float64(time.Second))), nil
}
