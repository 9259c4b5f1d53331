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

	"github.com/streamd-io/streamd/dataset/storage"
)

const (
	maxSeconds      = 10_000_000 // below any Unix time
	videoEndings    = `mp4|m4v|mkv|webm|avi|mov|mpe?g|m?2?ts|flv|wmv|ogv|3gp|mxf|gif|y4m|h?26[45]|hevc`
	videoExtensions = `(?i)\.(?:` + videoEndings + `)`
)

var (
	videoName    = regexp.MustCompile(videoExtensions + `$`)
	videoAndMore = regexp.MustCompile(videoExtensions + `[\s,;|]`)
	elsewhere    = regexp.MustCompile(`^([A-Za-z]:[/\\]|\\\\|[A-Za-z]+://)`)
	formulaError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])$`)
	fractional   = regexp.MustCompile(`^\d+[.,:][\d.,:]+$`)
	thousands    = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
	signed       = regexp.MustCompile(`(?i)^[^/]*//[^/?#]*@|[?&#][^=&]*(sig|token|key|auth|credential|pass|secret)[^=&]*=`)
	clockTime    = regexp.MustCompile(`^(?:(\d+):([0-5]?\d)|(\d+)):([0-5]\d(?:\.\d+)?)$`)
)

var errControl = errors.New("holds a line break or another control character; remove it")

func isVideo(cell string) bool { return videoName.MatchString(filepath.Ext(cell)) }

func hasExtension(cell string) bool {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyz"
	if !strings.ContainsFunc(cell, unicode.IsSpace) {
		cell, _ = storage.CutQuery(cell)
	}
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(cell), "."))
	isWord := strings.Trim(extension, digits) != "" && strings.Trim(extension, digits+letters) == ""
	return isWord && len(extension) <= 5 || isVideo(cell)
}

// isPath tells a file's name from a title, a total or a heading without asking the disk.
func isPath(cell string) bool {
	return hasExtension(cell) || strings.HasPrefix(cell, "./") || strings.HasPrefix(cell, "/") || storage.IsURL(cell) ||
		strings.ContainsAny(cell, `/\`) && !strings.Contains(cell, " ") && strings.ContainsFunc(cell, unicode.IsLetter)
}

// checkPath takes the user's word that a column which they have named holds files.
func checkPath(cell string, named bool) error {
	switch {
	case cell == "":
		return errors.New("is empty, or a part of it is; fill it in, or remove the row")
	case len(cell) > maxURLBytes || len(cell) > maxPathBytes && !storage.IsURL(cell):
		return fmt.Errorf("is longer than %d bytes, or %d for a URL; write one file's path", maxPathBytes, maxURLBytes)
	case !hasExtension(cell) && videoAndMore.MatchString(cell):
		return errors.New("holds several columns; separate them the same way in every row")
	case strings.ContainsFunc(cell, unicode.IsControl):
		return errControl
	case storage.IsURL(cell):
		return storage.CheckURL(cell)
	case elsewhere.MatchString(cell):
		return errors.New("is on a Windows drive, or is a URL other than http, https and s3; write a relative path")
	case !named && !isPath(cell):
		return errors.New("does not look like a file; remove a total or a note, write ./ before a name that has no " +
			`extension, or name the columns, as in manifest: {file: …, path: "{id}.mp4", label: category}`)
	}
	return nil
}

func checkClass(cell string, hasHeader bool) error {
	switch {
	case len(cell) > maxClassBytes:
		return fmt.Errorf("is longer than %d bytes; shorten it, or set the manifest's label to none", maxClassBytes)
	case strings.ContainsFunc(cell, unicode.IsControl):
		return errControl
	case formulaError.MatchString(cell):
		return errors.New("is the error of a formula; write the class")
	case isVideo(cell) || holdsSecret(cell):
		return errors.New("looks like a file; quote a path that holds the separator, or name the columns in a header")
	case !hasHeader && !isWhole(cell) && fractional.MatchString(cell):
		return errors.New("looks like a time; name the columns in a header, such as path,start,end")
	}
	return nil
}

// holdsSecret reports whether a cell is a URL with a login or a signature.
func holdsSecret(cell string) bool { return storage.IsURL(cell) && signed.MatchString(cell) }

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
