"use strict";(self.rspackChunkjupyter_stack=self.rspackChunkjupyter_stack||[]).push([[700],{25(e,t,a){var r=a(26),o=a.n(r),n=a(27),p=(a.n(n))()(o());p.push([e.id,`/* Outputs */

.jp-StackOutput {
  display: flow-root;
}

/* Room for the controls, so that the cells below stay where they are when the dashboard comes. */
.jp-StackOutput.jp-mod-expecting::after {
  display: block;
  height: 128px;
  content: '';
}

.jp-StackOutput-dashboard.jp-mod-drawing {
  height: 0;
  overflow: hidden;
  visibility: hidden;
}

.jp-StackOutput-note {
  margin: 0 0 8px;
  padding: 4px 8px;
  border-left: 3px solid var(--jp-warn-color1);
  color: var(--jp-content-font-color1);
  font-size: var(--jp-content-font-size1);
}

/* The magics' lines. Python's own colours are nested inside these, and would win. */

.jp-StackHeader,
.jp-StackHeader * {
  color: var(--jp-stack-token, var(--jp-content-font-color1)) !important;
  font-style: normal !important;
  font-weight: var(--jp-stack-token-weight, normal) !important;
}

.jp-StackHeader-magic {
  --jp-stack-token: var(--jp-mirror-editor-keyword-color);
  --jp-stack-token-weight: bold;
}

.jp-StackHeader-option {
  --jp-stack-token: var(--jp-mirror-editor-operator-color);
}

.jp-StackHeader-string {
  --jp-stack-token: var(--jp-mirror-editor-string-color);
}

.jp-StackHeader-number {
  --jp-stack-token: var(--jp-mirror-editor-number-color);
}

.jp-StackHeader-variable {
  --jp-stack-token: var(--jp-mirror-editor-property-color);
}

.jp-StackHeader-comment {
  --jp-stack-token: var(--jp-mirror-editor-comment-color);
}

/* Dialogs */

.jp-StackForm label {
  display: block;
  width: 320px;
  margin-bottom: 8px;
  line-height: 24px;
}

.jp-StackForm input {
  box-sizing: border-box;
  width: 100%;
}

/* The panel */

.jp-StackPanel {
  display: flex;
  flex-direction: column;
  min-width: var(--jp-sidebar-min-width);
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
}

.jp-StackPanel h2 {
  flex: none;
  margin: 0;
  padding: 8px 12px;
  overflow: hidden;
  border-bottom: var(--jp-border-width) solid var(--jp-border-color2);
  font-size: var(--jp-ui-font-size1);
  font-weight: 600;
  text-overflow: ellipsis;
  white-space: nowrap;
}

.jp-StackPanel-body {
  flex: auto;
  overflow: auto;
}

.jp-StackPanel p {
  margin: 8px 0;
  line-height: 1.4;
  overflow-wrap: anywhere;
}

.jp-StackPanel .jp-StackPanel-advice {
  margin: 12px;
}

.jp-StackPanel code {
  display: inline-block;
  font-family: var(--jp-code-font-family);
  font-size: 0.92em;
}

.jp-StackPanel button {
  padding: 0;
  border: none;
  background: none;
  color: inherit;
  font: inherit;
  text-align: left;
  cursor: pointer;
}

.jp-StackPanel :focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: -2px;
}

.jp-StackPanel-stack,
.jp-StackPanel-differences,
.jp-StackPanel-progress {
  padding: 8px 12px;
  border-bottom: var(--jp-border-width) solid var(--jp-border-color2);
}

.jp-StackPanel summary {
  font-family: var(--jp-code-font-family);
  font-weight: 600;
  overflow-wrap: anywhere;
  cursor: pointer;
}

.jp-StackPanel dl {
  display: grid;
  grid-template-columns: auto 1fr;
  gap: 2px 8px;
  margin: 8px 0;
}

.jp-StackPanel dd {
  margin: 0;
  overflow-wrap: anywhere;
}

.jp-StackPanel dt,
.jp-StackPanel thead,
.jp-StackPanel td:last-child,
.jp-StackPanel-cache {
  color: var(--jp-ui-font-color2);
}

.jp-StackPanel table {
  width: 100%;
  border-collapse: collapse;
  font-size: calc(var(--jp-ui-font-size1) - 1px);
  font-variant-numeric: tabular-nums;
}

.jp-StackPanel th,
.jp-StackPanel td {
  padding: 3px 0 3px 6px;
  border-bottom: var(--jp-border-width) solid var(--jp-border-color3);
  font-weight: inherit;
  text-align: right;
}

.jp-StackPanel th {
  overflow-wrap: anywhere;
}

.jp-StackPanel thead th:not(:nth-child(2)) {
  overflow-wrap: normal;
}

.jp-StackPanel th:first-child {
  padding-left: 0;
  text-align: left;
}

.jp-StackPanel .jp-mod-ensemble {
  font-weight: 600;
}

.jp-StackPanel th button {
  color: var(--jp-content-link-color);
}

.jp-StackPanel th button:hover {
  text-decoration: underline;
}

.jp-StackPanel-stack[data-behind='true'] > :not(summary, [role='status']) {
  opacity: 0.45;
}

.jp-StackPanel-differences {
  border-left: 3px solid var(--jp-warn-color1);
}

.jp-StackPanel .jp-StackPanel-differences button {
  display: block;
  width: 100%;
  margin-top: 4px;
  color: var(--jp-content-link-color);
}

.jp-StackPanel .jp-StackPanel-differences code {
  display: block;
  overflow: hidden;
  color: var(--jp-ui-font-color2);
  text-overflow: ellipsis;
  white-space: nowrap;
}

.jp-StackPanel-differences h3,
.jp-StackPanel-progress h3 {
  margin: 0 0 4px;
  font: inherit;
}

.jp-StackPanel-progress label {
  display: grid;
  grid-template-columns: 1fr 1fr 3em;
  gap: 8px;
  align-items: center;
  font-variant-numeric: tabular-nums;
}

.jp-StackPanel-progress span {
  overflow: hidden;
  text-overflow: ellipsis;
  white-space: nowrap;
}

.jp-StackPanel progress {
  width: 100%;
  accent-color: var(--jp-brand-color1);
}

.jp-StackPanel footer {
  flex: none;
  padding-top: 4px;
  border-top: var(--jp-border-width) solid var(--jp-border-color2);
}

.jp-StackPanel .jp-StackPanel-command {
  display: flex;
  gap: 8px;
  align-items: center;
  width: 100%;
  padding: 4px 12px;
}

.jp-StackPanel-command svg {
  display: block;
  width: 16px;
  height: 16px;
}

.jp-StackPanel .jp-StackPanel-command:hover:enabled {
  background: var(--jp-layout-color2);
}

.jp-StackPanel .jp-StackPanel-command:disabled {
  opacity: 0.45;
  cursor: default;
}

.jp-StackPanel .jp-StackPanel-cache {
  margin: 4px 12px 8px;
}
`,""]),a.d(t,{},{A:p})},27(e){e.exports=function(e){var t=[];return t.toString=function(){return this.map(function(t){var a="",r=void 0!==t[5];return t[4]&&(a+="@supports (".concat(t[4],") {")),t[2]&&(a+="@media ".concat(t[2]," {")),r&&(a+="@layer".concat(t[5].length>0?" ".concat(t[5]):""," {")),a+=e(t),r&&(a+="}"),t[2]&&(a+="}"),t[4]&&(a+="}"),a}).join("")},t.i=function(e,a,r,o,n){"string"==typeof e&&(e=[[null,e,void 0]]);var p={};if(r)for(var i=0;i<this.length;i++){var c=this[i][0];null!=c&&(p[c]=!0)}for(var l=0;l<e.length;l++){var s=[].concat(e[l]);r&&p[s[0]]||(void 0!==n&&(void 0===s[5]||(s[1]="@layer".concat(s[5].length>0?" ".concat(s[5]):""," {").concat(s[1],"}")),s[5]=n),a&&(s[2]&&(s[1]="@media ".concat(s[2]," {").concat(s[1],"}")),s[2]=a),o&&(s[4]?(s[1]="@supports (".concat(s[4],") {").concat(s[1],"}"),s[4]=o):s[4]="".concat(o)),t.push(s))}},t}},26(e){e.exports=function(e){return e[1]}},19(e){var t=[];function a(e){for(var a=-1,r=0;r<t.length;r++)if(t[r].identifier===e){a=r;break}return a}function r(e,r){for(var o={},n=[],p=0;p<e.length;p++){var i=e[p],c=r.base?i[0]+r.base:i[0],l=o[c]||0,s="".concat(c," ").concat(l);o[c]=l+1;var d=a(s),u={css:i[1],media:i[2],sourceMap:i[3],supports:i[4],layer:i[5]};if(-1!==d)t[d].references++,t[d].updater(u);else{var f=function(e,t){var a=t.domAPI(t);return a.update(e),function(t){t?(t.css!==e.css||t.media!==e.media||t.sourceMap!==e.sourceMap||t.supports!==e.supports||t.layer!==e.layer)&&a.update(e=t):a.remove()}}(u,r);r.byIndex=p,t.splice(p,0,{identifier:s,updater:f,references:1})}n.push(s)}return n}e.exports=function(e,o){var n=r(e=e||[],o=o||{});return function(e){e=e||[];for(var p=0;p<n.length;p++){var i=a(n[p]);t[i].references--}for(var c=r(e,o),l=0;l<n.length;l++){var s=a(n[l]);0===t[s].references&&(t[s].updater(),t.splice(s,1))}n=c}}},21(e){var t={};e.exports=function(e,a){var r=function(e){if(void 0===t[e]){var a=document.querySelector(e);if(window.HTMLIFrameElement&&a instanceof window.HTMLIFrameElement)try{a=a.contentDocument.head}catch(e){a=null}t[e]=a}return t[e]}(e);if(!r)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");r.appendChild(a)}},23(e){e.exports=function(e){var t=document.createElement("style");return e.setAttributes(t,e.attributes),e.insert(t,e.options),t}},22(e,t,a){e.exports=function(e){var t=a.nc;t&&e.setAttribute("nonce",t)}},20(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var t=e.insertStyleElement(e);return{update:function(a){var r,o,n;r="",a.supports&&(r+="@supports (".concat(a.supports,") {")),a.media&&(r+="@media ".concat(a.media," {")),(o=void 0!==a.layer)&&(r+="@layer".concat(a.layer.length>0?" ".concat(a.layer):""," {")),r+=a.css,o&&(r+="}"),a.media&&(r+="}"),a.supports&&(r+="}"),(n=a.sourceMap)&&"u">typeof btoa&&(r+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(n))))," */")),e.styleTagTransform(r,t,e.options)},remove:function(){var e;null===(e=t).parentNode||e.parentNode.removeChild(e)}}}},24(e){e.exports=function(e,t){if(t.styleSheet)t.styleSheet.cssText=e;else{for(;t.firstChild;)t.removeChild(t.firstChild);t.appendChild(document.createTextNode(e))}}},18(e,t,a){var r=a(19),o=a.n(r),n=a(20),p=a.n(n),i=a(21),c=a.n(i),l=a(22),s=a.n(l),d=a(23),u=a.n(d),f=a(24),h=a.n(f),j=a(25),m={};m.styleTagTransform=h(),m.setAttributes=s(),m.insert=c().bind(null,"head"),m.domAPI=p(),m.insertStyleElement=u(),o()(j.A,m),j.A&&j.A.locals&&j.A.locals}}]);