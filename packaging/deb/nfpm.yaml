# packaging/dist fills in the variables.
name: pgratchet
arch: ${ARCH}
version: ${DEB_VERSION}
version_schema: none
section: database
maintainer: The pgratchet authors
license: MIT
description: |
  Replicate a live PostgreSQL database into another, tables and sequences
  Copying the schema needs a pg_dump at least as new as the source.
recommends: [postgresql-client, ca-certificates]
scripts:
  postinstall: packaging/deb/postinst
  preremove: packaging/deb/prerm
contents:
  - { src: "${STAGE}/pgratchet", dst: /usr/bin/pgratchet, expand: true, file_info: { mode: 0755 } }
  - { src: packaging/deb/pgratchet.service, dst: /usr/lib/systemd/system/pgratchet.service, file_info: { mode: 0644 } }
  - { src: packaging/deb/pgratchet@.service, dst: /usr/lib/systemd/system/pgratchet@.service, file_info: { mode: 0644 } }
  - { src: packaging/deb/pgratchet.yaml, dst: /etc/pgratchet/pgratchet.yaml, type: config|noreplace, file_info: { mode: 0600 } }
  - { src: packaging/prometheus/alerts.yml, dst: /usr/share/pgratchet/alerts.yml, file_info: { mode: 0644 } }
  - { src: packaging/grafana/dashboard.json, dst: /usr/share/pgratchet/dashboard.json, file_info: { mode: 0644 } }
  - { src: LICENSE, dst: /usr/share/doc/pgratchet/copyright, file_info: { mode: 0644 } }
