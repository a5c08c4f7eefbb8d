repo: {namespace: demo}
