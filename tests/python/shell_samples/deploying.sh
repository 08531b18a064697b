# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

# What the samples install stays in this site.
for folder in usr etc var; do
  mkdir -p "/run/layers/$folder/"{upper,work}
  mount -t overlay overlay "/$folder" \
    -o "lowerdir=/$folder,upperdir=/run/layers/$folder/upper,workdir=/run/layers/$folder/work"
done
PATH=/usr/sbin:/usr/bin
sudo() { "$@"; }

# A site has no systemd. This has it check the unit, and then does what the unit says.
systemctl() {
  local unit=/usr/lib/systemd/system/$3.service
  setting() { sed -n "s/^$1=//p" "$unit"; }
  [[ $1 == enable && -z $(systemd-analyze verify "$unit" 2>&1) ]]
  setting StateDirectory | xargs -I {} install -d -o "$(setting User)" /var/lib/{}
  setting CacheDirectory | xargs -I {} install -d -o "$(setting User)" /var/cache/{}
  (
    while IFS= read -r line; do export "${line?}"; done <"$(setting EnvironmentFile | cut -c 2-)"
    cd "/$(setting WorkingDirectory)"
    eval "exec setpriv --reuid $(setting User) --regid $(setting User) --init-groups --reset-env \
      $(setting ExecStart | sed "s/%H/$HOSTNAME/")"
  ) &
  await test -e /var/lib/roost/cluster.json
  cp /var/lib/roost/cluster.json .
}

(cd "$CHECKOUT" && sample 1)
cp "$(sample_file 2.sh)" /etc/default/roost
sample 3
[[ $(roost run --cluster cluster.json -- id -un) == roost ]]
curl -f http://127.0.0.1:8787/healthz
