package dataset_test

import (
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/dataset"
)

func init() {
	dataset.LoadConfig = func(path string) (*dataset.Config, error) {
		cfg, err := config.Load(path)
		if err != nil {
			return nil, err
		}
		return cfg.Datasets[0], nil
	}
}
