package files

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// UserData returns the default data directory of one part of Tidemark. It does not create it.
func UserData(part string) (string, error) {
	base, err := dataHome()
	if err != nil {
		return "", fmt.Errorf("no data directory was given, and the user has none: %w", err)
	}
	return filepath.Join(base, "tidemark", part), nil
}

func dataHome() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%, which is not copied between machines
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}
