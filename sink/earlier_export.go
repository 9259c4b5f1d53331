package sink

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// clear removes the earlier export, unless something would then stop the new one. The new one's first file, if it has
// any, is under way.
func (p *exportPart) clear(limit uint64, first string) error {
	if p.cleared {
		return nil
	}
	if _, err := os.Lstat(first); err == nil {
		if _, isOurs := readExported(first); !isOurs {
			return errInTheWay(first)
		}
	}
	earlier, err := p.listEarlier(limit)
	if err != nil {
		return err
	}
	for _, path := range slices.Backward(earlier) { // so that a kill leaves the start of an export
		if path == first+partialEnding {
			continue
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	for _, folder := range foldersOf(earlier) {
		if folder != p.path && !p.outputs[filepath.Base(folder)] {
			_ = os.Remove(folder) // which fails if other files are left
		}
	}
	p.cleared = true
	return nil
}

func foldersOf(paths []string) (folders []string) {
	for _, path := range paths {
		folders = append(folders, filepath.Dir(path))
	}
	return slices.Compact(folders)
}

// listEarlier returns the files of earlier exports. It follows a link only to a folder that this export writes to.
func (p *exportPart) listEarlier(limit uint64) ([]string, error) {
	entries, err := os.ReadDir(p.path)
	if err != nil {
		return nil, err
	}
	outputs := []string{""}
	for _, entry := range entries {
		if entry.IsDir() || p.outputs[entry.Name()] {
			outputs = append(outputs, entry.Name())
		}
	}
	var earlier []string
	for _, output := range outputs {
		files, err := p.listOutput(output, limit)
		if err != nil {
			return nil, err
		}
		earlier = append(earlier, files...)
	}
	return earlier, nil
}

// listOutput fails if a foreign file stands among the earlier ones, where the new export would stop short of them.
func (p *exportPart) listOutput(output string, limit uint64) (earlier []string, err error) {
	folder := filepath.Join(p.path, output)
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrPermission) && !p.outputs[output] { // such as lost+found
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	foreign := map[bool]string{} // by whether it is JSON
	for _, entry := range entries {
		name, isNumbered := parseExportName(entry.Name())
		if !isNumbered {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		switch file, isOurs := readExported(path); {
		case isOurs && foreign[name.isJSON] != "":
			return nil, errInTheWay(foreign[name.isJSON])
		case isOurs && p.belongsIn(output, file):
			earlier = append(earlier, path)
		case !isOurs && p.outputs[output] && (limit == 0 || name.seq < limit):
			foreign[name.isJSON] = path
		}
	}
	return earlier, nil
}

// belongsIn tells the folder of a former output from one that holds an export of something else.
func (p *exportPart) belongsIn(output string, file exportedFile) bool {
	switch {
	case output == "" || p.outputs[output]:
		return true
	case file.ofDataset: // which has no outputs
		return false
	case file.stream == "": // a partial file that ends before it says
		return true
	default:
		return file.stream == filepath.Base(p.path) || p.isBatch && file.stream == output
	}
}
