#!/usr/bin/env bash
# Usage: dist.sh VERSION OS/ARCH...
# Builds an archive for each platform, with the manual and deploy/, and a file of checksums.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1
shift

if [[ ! $version =~ ^[A-Za-z0-9][A-Za-z0-9.+_-]*$ ]]; then
	echo "\"$version\" cannot be part of a file's name: give one such as VERSION=v1.2.0" >&2
	exit 1
fi
if [[ -n $(git status --porcelain) ]]; then
	echo "there are uncommitted changes, so the archives would match no commit" >&2
	exit 1
fi

# notices prints the licences of all that is linked in, most of which ask to go with a binary.
notices() {
	{
		echo "Go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/tidemark | sort -u
	} | while read -r module dir; do
		files=$(find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) | sort)
		[[ -n $files ]] || { echo "$module has no licence file" >&2 && exit 1; }
		while read -r file; do
			printf '\n===== %s: %s\n\n' "$module" "${file##*/}"
			cat "$file"
		done <<<"$files"
	done
}

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
mkdir -p dist
archives=()
for platform; do
	os=${platform%/*} arch=${platform#*/} binary=tidemark format=tar.gz
	[[ $os != windows ]] || binary=tidemark.exe format=zip
	name=tidemark_${version}_${os}_$arch
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -buildvcs=true -o "$work/$binary" \
		-ldflags "-s -w -X example.com/tidemark/internal/cli.releaseVersion=$version" ./cmd/tidemark
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch notices >"$work/THIRD-PARTY.txt"
	# git dates every file by the commit, so an archive does not depend on when it was made.
	git -c tar.umask=022 archive --output "dist/$name.$format" --prefix "$name/" --add-file "$work/$binary" --add-file "$work/THIRD-PARTY.txt" \
		HEAD LICENSE README.md CONTRIBUTING.md docs deploy
	archives+=("$name.$format")
done
cd dist
sha256sum "${archives[@]}" | tee "tidemark_${version}_checksums.txt"
