# The Home Assistant add-on. It is at the root, because an add-on is built from the folder of this file.
name: Hedged Bandits
version: "0.2.0"
slug: hedged_bandits
description: Teach a new sensor from the ones that you have. Is anyone home? Has the washer finished?
arch: [aarch64, amd64]
ingress: true
ingress_port: 8099
panel_icon: mdi:school-outline
homeassistant_api: true
services: ["mqtt:want"]
map:
  - type: app_config
    read_only: false
# It keeps running through a backup, so that no entity becomes unavailable. The snapshot stands in for torn files.
backup_pre: sh -c "rm -rf /config/.snapshot && /opt/hedged-bandits/bin/hb-hub backup /config --to /config/.snapshot"
backup_post: rm -rf /config/.snapshot
backup_exclude: ["*-shm", "*.good-journal", "*.partial"]  # these come and go
timeout: 30
options: {}
schema:  # only for a broker other than the Mosquitto add-on
  broker: str?
  username: str?
  password: password?
