apiVersion: 1
providers:
  - name: turnout
    type: file
    options:
      path: /etc/turnout/dashboards
