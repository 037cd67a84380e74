#!/bin/sh
# The guest has no HTTP client, but systemd can connect a command to a proxy.
# totals [USER [TOKEN]]: the proxy runs as that user, and so owns the connection to the exporter.
totals() (
	user=${1-root}
	proxy=/run/work/proxy-$user
	[ -S "$proxy" ] || systemd-run --quiet --unit "work-proxy-$user" --uid "$user" \
		--socket-property "ListenStream=$proxy" /lib/systemd/systemd-socket-proxyd 127.0.0.1:7683
	rm -f /run/work/answer
	systemd-run --quiet --service-type oneshot \
		-p "StandardInput=file:$proxy" -p "StandardOutput=file:$proxy" \
		sh -c "printf 'GET /metrics HTTP/1.0\r\nAuthorization: Bearer ${2-}\r\n\r\n'
			cat >/run/work/answer"
	tr -d '\r' </run/work/answer | grep -e '^HTTP/' -e '^pmud is' -e usermod -e work-loop
)

sockets_under() {
	# There is no find either.
	# shellcheck disable=SC2012
	ls -lR "$@" | sed -n 's/^s.* //p'
}

trap 'systemctl stop pmud-exporter.socket pmud-exporter.service' EXIT

# On an installed system the kernel loads these by itself.
insmod /opt/modules/inet_diag.ko
insmod /opt/modules/tcp_diag.ko

ln -s /dev/null /etc/pmud/profiles.d/default.conf
write_profile loop loop "$(copies 12)"
systemctl start pmud-exporter
start_worker loop
work loop 200
record scrape totals
record member totals member
record stranger totals stranger

pid=$(systemctl show --value --property MainPID pmud-exporter.service)
record process cat "/proc/$pid/status"
record sockets sockets_under "/proc/$pid/root/run/" "/proc/$pid/root/var/"
record networks readlink "/proc/$pid/ns/net" /proc/1/ns/net
record owner id -u pmud

systemctl stop pmud.socket pmud.service
record down totals
systemctl start pmud
record back totals

# The drop-ins of pmuctl-serve(1).
(umask 077 && echo 0123456789abcdef >/etc/pmud/exporter.token)
mkdir -p /run/systemd/system/pmud-exporter.service.d /run/systemd/system/pmud-exporter.socket.d
printf '%s\n' '[Service]' ExecStart= 'ExecStart=pmuctl serve --pprof --token-file %d/token' \
	LoadCredential=token:/etc/pmud/exporter.token >/run/systemd/system/pmud-exporter.service.d/a.conf
printf '%s\n' '[Socket]' ListenStream= ListenStream=7683 >/run/systemd/system/pmud-exporter.socket.d/a.conf
systemctl daemon-reload
systemctl restart pmud-exporter.socket pmud-exporter.service
record with-token totals stranger 0123456789abcdef
record wrong-token totals stranger 0123456789abcdeF
record member-without-token totals member
record cursors stat -c '%i %s' /run/pmud-exporter/pull-cursors
systemctl restart pmud-exporter.service
record cursors-again stat -c '%i %s' /run/pmud-exporter/pull-cursors
rm -r /run/systemd/system/pmud-exporter.*.d
systemctl daemon-reload
