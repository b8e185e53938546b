# Actions of many choices. The defaults were tuned on these, with seeds from 100 up.
knobs-8: {env: {id: "choices.py:Knobs", kwargs: {count: 8}}, train: {steps: 30_000}, eval: {episodes: 100}}
knobs-20: {env: {id: "choices.py:Knobs", kwargs: {count: 20}}, train: {steps: 200_000}, eval: {episodes: 100}}
switches-14: {env: {id: "choices.py:Switches", kwargs: {count: 14}}, train: {steps: 100_000}, eval: {episodes: 100}}
