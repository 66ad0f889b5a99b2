# Any flag of `pgratchet run --help` can be set here, without its dashes.
# Fill in the two databases, and then:
#
#   pgratchet check --config /etc/pgratchet/pgratchet.yaml
#   systemctl enable --now pgratchet

# source: postgresql://app:password@old.example/shop
# target: postgresql://app:password@new.example/shop
name: pgratchet

# exclude: ["*_log"]
# metrics: localhost:9477
# log-format: json
