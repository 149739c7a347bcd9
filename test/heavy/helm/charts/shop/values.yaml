currency: EUR
replicas: 1
tag: "7"
storage: false
