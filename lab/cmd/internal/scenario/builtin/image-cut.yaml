name: image-cut
description: A download that keeps breaking off is resumed until the digest matches.
steps:
  - fault: {kind: image-cut, host: host-0}   # no request gets more than 30% of the image
  - provision: {machine: piecemeal, host: host-0}
  - wait: {host: host-0, state: Ready, os: piecemeal}
  - expect: {host: host-0, resumed: true, downloads: 4, inspections: 1}
