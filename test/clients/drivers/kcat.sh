#!/usr/bin/env bash
# The driver for kcat. README.md has the protocol.
set -euo pipefail

case $1 in
produce)
	mode=(-P -t "$3" -K :)
	properties=("${@:4}")
	;;
consume)
	mode=(-u -f '%p %o %k:%s\n' -G "$4" "$3")
	properties=(auto.offset.reset=earliest auto.commit.interval.ms=200 heartbeat.interval.ms=500 "${@:5}")
	;;
*)
	echo "unknown command $1" >&2
	exit 2
	;;
esac
exec kcat -F /dev/null -b "$2" "${properties[@]/#/-X}" "${mode[@]}"
