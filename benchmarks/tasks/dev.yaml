# Model-written, for tuning. The format is that of test.yaml.

- agent: platform
  turns:
  - user: hi there
    reply: Hello. What can I do for you?
  - user: We've stopped getting logs from some of the machines, I think since the collector was upgraded
    task: log-collector
    steps:
    - 'listAppsV1DaemonSetForAllNamespaces | list daemon sets in all namespaces | {"items":[{"name":"fluent-bit","namespace":"logging","desired":5,"ready":3}]}'
    - 'listCoreV1NamespacedPod | list pods in a namespace | {"items":[{"name":"fluent-bit-a1","status":"Running"},{"name":"fluent-bit-c9","status":"Error"}]}'
    - 'readCoreV1NamespacedPodLog | read container logs | [error] unknown configuration property Parser_File'
    - 'readCoreV1NamespacedConfigMap | view a configmap | {"name":"fluent-bit","data":{"fluent-bit.conf":"Parser_File parsers.conf"}}'
    reply: The new version refuses a setting in its config. I can put the old image back.
  - user: sure
    task: log-collector
    steps:
    - 'patchAppsV1NamespacedDaemonSet | change the image of a daemonset | {"name":"fluent-bit","generation":8}'
    reply: It is rolling back.
  - user: thx
    reply: Any time.
  - user: We're retiring pool-b-4 tonight. Get everything off it and take it out
    task: retire-node
    steps:
    - 'listCoreV1PodForAllNamespaces | list all pods running on a node | {"items":[{"name":"search-0","namespace":"prod","nodeName":"pool-b-4"}]}'
    - 'createCoreV1NamespacedPodEviction | evict a pod to drain a node | {"status":"Success"}'
    - 'deleteCoreV1Node | remove a node from the cluster | {"status":"Success"}'
    reply: I evicted search-0 and removed the node.
  - user: that was one of the qdrant peers wasn't it. is its data still replicated? clean up after it
    task: lost-peer
    steps:
    - 'collection_cluster_info | shard and replica placement of a collection | {"result":{"remote_shards":[{"shard_id":1,"peer_id":104,"state":"Dead"}]}}'
    - 'update_collection_cluster | replicate a shard to another peer | {"result":true}'
    - 'remove_peer | remove a dead peer from the qdrant cluster | {"result":true}'
    reply: Shard 1 had lost a copy. I replicated it and removed the dead peer.

- agent: platform
  turns:
  - user: I just pushed something to the docs site that I really shouldn't have. Stop it going out!
    task: cancel-deploy
    steps:
    - 'listSiteDeploys | list deploys for a site | [{"id":"d33","state":"building"},{"id":"d32","state":"ready"}]'
    - 'cancelSiteDeploy | cancel a running deploy | {"id":"d33","state":"error","error_message":"Canceled build"}'
    reply: I cancelled it before it was published.
  - user: it had the Algolia key in it. swap ALGOLIA_KEY to ak_2291 for production
    task: swap-key
    steps:
    - 'getEnvVar | get one environment variable | {"key":"ALGOLIA_KEY","values":[{"context":"production"},{"context":"dev"}]}'
    - 'setEnvVarValue | set the value of an environment variable | {"key":"ALGOLIA_KEY","context":"production"}'
    reply: Production has the new value.
  - user: Is rewriting git history worth it here?
    reply: Not much, once the key is revoked. Treat the old one as public.
  - user: Marketing wants their tracking script on every page of that site, unless it's there already
    task: tracking-script
    steps:
    - 'listSiteSnippets | list injected script snippets of a site | [{"id":0,"title":"Cookie banner"}]'
    - 'createSiteSnippet | inject a script into all pages of a site | {"id":1,"title":"Tracking"}'
    reply: It wasn't there, so I added it.
  - user: and their new person, mia@acme.example, needs access. same level as Tom
    task: invite
    steps:
    - 'listMembersForAccount | list members of the account and their roles | [{"full_name":"Tom Adeyemi","role":"Reviewer"}]'
    - 'addMemberToAccount | invite a user to the team | [{"email":"mia@acme.example","role":"Reviewer"}]'
    reply: Mia is invited as a reviewer.

- agent: platform
  turns:
  - user: Someone wiped the faq collection. Please tell me we can get it back
    task: recover-collection
    steps:
    - 'collection_exists | check whether a collection exists | {"result":{"exists":true}}'
    - 'list_snapshots | list backups of a collection | {"result":[{"name":"faq-2026-12-29.snapshot"}]}'
    - 'recover_from_snapshot | restore a collection from a snapshot | {"result":true}'
    reply: I restored last night's snapshot.
  - user: oh thank god
    reply: Only today's changes are lost.
  - user: We're adding image embeddings to it, 512 wide. Here's the one for entry 5
    task: image-vectors
    steps:
    - 'update_vectors | update the vector of a point | {"status":{"error":"Wrong input: Not existing vector name error: image. Add it with create_vector_name."}}'
    - 'create_vector_name | add a named vector to a collection | {"result":{"status":"completed"}}'
    - 'update_vectors | update the vector of a point | {"result":{"status":"completed"}}'
    reply: The collection has an image vector now, and entry 5 has its value.
  - user: does that entry still have the author's email on it? it shouldn't
    task: strip-email
    steps:
    - 'get_point | get a single point by id | {"result":{"id":5,"payload":{"q":"How do I pay?","author_email":"x@acme.example"}}}'
    - 'delete_payload | remove a payload key from points | {"result":{"status":"completed"}}'
    reply: It did. I removed the field.
  - user: post the runbook, restore.md, in the eng channel. and take down my last message there, it was a bit panicky
    task: share-runbook
    steps:
    - 'slack_delete_most_recent_message | delete my last slack message | {"ok":true}'
    - 'slack_upload_file | upload a file to slack | {"ok":true}'
    reply: Your message is gone, and the runbook is posted.

- agent: platform
  turns:
  - user: The storm's cancelled Friday's stargazing night. Take it off the calendar and put a planetarium talk in its place, if we're open late enough
    task: replace-event
    steps:
    - 'listSpecialEvents | list scheduled events | [{"eventId":"e-50","name":"Stargazing Night","dates":["2027-01-08"]}]'
    - 'deleteSpecialEvent | cancel an event | {"status":204}'
    - 'getMuseumHours | get opening hours | [{"date":"2027-01-08","timeClose":"22:00"}]'
    - 'createSpecialEvent | create a new event | {"eventId":"e-51","name":"Planetarium Talk"}'
    reply: We're open until 10, so the talk is on.
  - user: perfect
    reply: Anything else?
  - user: The ticket kiosk app won't deploy in the museum namespace, something about being over a limit?
    task: over-quota
    steps:
    - 'listAppsV1NamespacedReplicaSet | list replica sets and their conditions | {"items":[{"name":"kiosk-77d","conditions":[{"reason":"FailedCreate","message":"exceeded quota: compute, requested: cpu=1, used: cpu=4, limited: cpu=4"}]}]}'
    - 'readCoreV1NamespacedResourceQuota | get resource quota usage | {"name":"compute","hard":{"cpu":"4"},"used":{"cpu":"4"}}'
    reply: The namespace has used all four of its CPUs. I can raise that to six.
  - user: fine, go on
    task: over-quota
    steps:
    - 'patchCoreV1NamespacedResourceQuota | increase a resource quota | {"hard":{"cpu":"6"}}'
    reply: The quota is six now.
  - user: visitors also get a browser warning on tickets.museum.example
    task: expired-certificate
    steps:
    - 'showSiteTLSCertificate | check the SSL certificate of a site | {"state":"expired","expires_at":"2026-12-28"}'
    - 'getDNSForSite | get the DNS configuration of a site | [{"name":"museum.example","records":[{"type":"NETLIFY"}]}]'
    - 'provisionSiteTLSCertificate | renew a TLS certificate | {"state":"issued"}'
    reply: The certificate had expired. It is renewed.

- agent: assistant
  turns:
  - user: Is Coca-Cola a safe income stock? I care about whether they can keep paying
    task: dividend
    steps:
    - 'get_dividends | dividend history of a stock | {"2025":2.04,"2026":2.12}'
    - 'get_cashflow | company cash flow statement | {"FreeCashFlow":10900000000,"CashDividendsPaid":-9100000000}'
    reply: The dividend keeps rising, and free cash flow covers it 1.2 times.
  - user: when do we hear from them next?
    task: dividend
    steps:
    - 'get_earning_dates | next earnings date | {"2027-02-09":{"EPS Estimate":0.58}}'
    reply: On 9 February.
  - user: my brother says I should just buy bitcoin instead 🙄 where's it at, and is everyone panicking or euphoric
    task: bitcoin-mood
    steps:
    - 'get-crypto-price | current bitcoin price | Bitcoin (BTC) $91,204, 24h -2.1%'
    - 'get_crypto_fear_greed_index | crypto market sentiment index | [{"value":"27","classification":"Fear"}]'
    reply: It is at $91,204, and the mood is fearful.
  - user: ha. I'll tell him
    reply: They are very different kinds of risk.
  - user: We're meeting for lunch, he's at King's Cross and I'm in Brixton. Somewhere fair to both? I'll be cycling
    task: lunch
    steps:
    - 'geocode_address | get coordinates of a place | [{"lat":51.5308,"lon":-0.1238}]'
    - 'suggest_meeting_point | find a meeting place midway between people | {"suggested_venues":[{"name":"Lower Marsh Cafe"}]}'
    - 'get_route_directions | cycling directions between two points | {"distance":4600,"duration":1080}'
    reply: Lower Marsh Cafe is about halfway, and 18 minutes by bike for you.

- agent: assistant
  turns:
  - user: something broke the build in ~/code/billing since Monday, no idea who or what
    task: broken-build
    steps:
    - 'git_log | show recent git commits | 91ac Bump jackson to 2.99.0; 77f1 Add invoice export'
    - 'git_show | show the changes of a commit | pom.xml -2.18.2 +2.99.0'
    - 'check_maven_version_exists | check that a maven artifact version exists | false'
    - 'get_latest_release | latest version of a maven dependency | 2.21.0'
    reply: Commit 91ac asks for a Jackson version that doesn't exist. The latest is 2.21.0.
  - user: use that then
    task: broken-build
    steps:
    - 'edit_file | replace text in a file | -2.99.0 +2.21.0'
    reply: pom.xml has 2.21.0.
  - user: For the frontend, zod or valibot? which is more popular, and are the licences ok for us
    task: choose-package
    steps:
    - 'npmTrends | npm download statistics | {"zod":41000000,"valibot":2900000}'
    - 'npmLicenseCompatibility | check licenses of npm packages | {"zod":"MIT","valibot":"MIT"}'
    reply: zod, by far. Both are MIT.
  - user: cool
    reply: Shall I add it?
  - user: not now. break the migration into a todo list and tell me what's first
    task: plan
    steps:
    - 'request_planning | create a task list for a plan | {"requestId":"req-1","totalTasks":3,"message":"Tasks have been successfully added. Please use get_next_task to retrieve the first task."}'
    - 'get_next_task | get the next pending task | {"task":{"id":"task-1","title":"List the forms that validate by hand"}}'
    reply: First, list the forms that validate by hand.

- agent: assistant
  turns:
  - user: Can you go through contract.docx and tell me where it talks about termination?
    task: contract
    steps:
    - 'get_document_outline | get the structure of a Word document | {"paragraphs":84,"tables":1}'
    - 'find_text_in_document | find text in a Word document | {"occurrences":[{"paragraph_index":61}]}'
    - 'get_paragraph_text_from_document | read one paragraph of a Word document | Either party may terminate on 90 days written notice.'
    reply: Paragraph 61 lets either party end it on 90 days' notice.
  - user: make the 90 days stand out, add a note at the bottom of the page that we asked for 30, and lock it before I send it
    task: mark-contract
    steps:
    - 'format_text | make text bold in a Word document | Text formatted successfully'
    - 'add_footnote_to_document | add a footnote | Footnote added to paragraph 61'
    - 'protect_document | password protect a document | Document encrypted successfully'
    reply: It is bold, has the footnote, and is locked.
  - user: Is 90 days unusual?
    reply: It is on the long side for a services contract, but not rare.
  - user: Their website's supposed to have a pricing page but I can't find it. vendor.example
    task: pricing-page
    steps:
    - 'get_sitemap_pages | list all pages of a website | ["/about","/enterprise/plans","/contact"]'
    - 'fetch_txt | fetch the text of a web page | Plans: Team $40 a seat, Business $75 a seat'
    reply: It is at /enterprise/plans. Team is $40 a seat and Business $75.
  - user: how does that compare with the quote they sent, quote.pdf? a quick chart would help
    task: compare-quote
    steps:
    - 'read_pdf | extract text from a PDF | Team $46 a seat; Business $70 a seat'
    - 'generate_column_chart | chart comparing values by category | https://charts.example/c9.png'
    reply: The quote is higher for Team and lower for Business.

- agent: assistant
  turns:
  - user: 今天网上有什么热点？微博和知乎都看看
    task: trending
    steps:
    - 'get-weibo-trending | 微博热搜榜 | 1. 跨年晚会节目单 2. 元旦假期高速免费吗'
    - 'get-zhihu-trending | 知乎热榜 | 1. 如何评价今年的国产电影'
    reply: 微博在聊跨年晚会，知乎在聊今年的国产电影。
  - user: Switching to English, my colleague's reading along. We need open data on US bike commuting for a blog post
    task: open-data
    steps:
    - 'package_search | search government open datasets | {"results":[{"id":"commuting-by-mode","title":"Commuting by Mode"}]}'
    - 'package_show | get details and download links of a dataset | {"resources":[{"format":"JSON","url":"https://data.example/commute.json"}]}'
    - 'fetch_json | download JSON from a URL | [{"city":"Davis","share":13.8},{"city":"Boulder","share":9.1}]'
    reply: Davis leads with 13.8%, and Boulder has 9.1%.
  - user: she says hi btw
    reply: Hello to her too.
  - user: add those two numbers to the draft I was working on yesterday
    task: update-draft
    steps:
    - 'recent_activity | recently edited notes | {"results":[{"title":"Bike post draft"}]}'
    - 'read_note | read a note | # Bike post draft. Numbers to come.'
    - 'edit_note | append to an existing note | Edited note (append)'
    reply: They are at the end of "Bike post draft".
  - user: and pick three of the commenters in entrants.txt for the giveaway
    task: giveaway
    steps:
    - 'filesystem_read_file | read a text file | ana, bo, chen, dev, eli, fay'
    - 'random_sample | pick random unique items from a list | ["chen","fay","ana"]'
    reply: The winners are chen, fay and ana.
